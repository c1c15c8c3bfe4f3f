#include "engines/preload/engine.hpp"

#include <algorithm>

#include "base/arguments.hpp"
#include "os/clock.hpp"
#include "session/series.hpp"
#include "tracking/system.hpp"

namespace sonde::engines::preload {
namespace {

/// The library's only engine on these systems, and its highest rate.
constexpr std::string_view kLibraryEngine = "suspend";
constexpr double kLibraryMaxRate = 10'000;
constexpr Nanoseconds kLastFlush = kPollEvery + 50 * kMillisecond;
/// A process creates its journal, and only then locks it and writes the header.
constexpr Nanoseconds kTimeToBegin = kSecond;
/// How long after the cutoff the processes may take to close their journals.
constexpr Nanoseconds kTimeToRotate = kSecond / 2;

}  // namespace

Opened PreloadEngine::open(const Request& request, Feedback& feedback) {
    bool has_heap = request.heap_interval != 0;
    std::vector<std::string> words(request.command.begin(), request.command.end());
    SONDE_ASSIGN(DropFolder folder, DropFolder::create());
    SONDE_ASSIGN(Preloading plan, plan_preloading(words, has_heap, folder));
    Nanoseconds interval =
        request.rate != 0 ? interval_of(std::min(request.rate, kLibraryMaxRate)) : 0;
    if (interval != 0 && interval != interval_of(request.rate))
        feedback.note(format("sampling at {:.0f} Hz, the most that this system's timers allow",
                             rate_of(interval)));
    words.insert(std::ranges::find_if_not(words, is_assignment), plan.variables.begin(),
                 plan.variables.end());
    words.insert(
        std::ranges::find_if_not(words, is_assignment),
        {"SONDE_OUTPUT=" + join_path(session::literal_pattern(folder.path()), "%p-%n.sonde"),
         format("SONDE_ENGINE={}", kLibraryEngine),
         format("SONDE_RATE={}", interval != 0 ? std::max(rate_of(interval), 0.1) : 0),
         "SONDE_ROTATE=" + (request.rotation != 0 ? format("{}.{:09}", request.rotation / kSecond,
                                                           request.rotation % kSecond)
                                                  : ""),
         format("SONDE_RECORDING={}", std::max<Nanoseconds>(request.rotation_origin, 1)),
         format("SONDE_CPU_BUDGET={}", request.cpu_budget), "SONDE_MAX_BYTES=63G",
         "SONDE_MAX_FILES=", "SONDE_DUMP_SIGNAL=",
         "SONDE_HEAP_INTERVAL=" + (has_heap ? std::to_string(request.heap_interval) : ""),
         format("SONDE_HEAP_MMAP={:d}", request.counts_mappings)});
    SONDE_TRY(request.launcher->prepare(words, plan.library));
    return std::make_unique<PreloadEngine>(std::move(folder), interval, request.heap_interval);
}

void PreloadEngine::describe(journal::RecordingEvent& recording) const {
    recording.interval = interval_;
    recording.heap_interval = heap_interval_;
    if (interval_ != 0)
        recording.engine = format("{} at {:.5g} Hz", kLibraryEngine, rate_of(interval_));
    recording.method.engine = journal::EngineId::kSuspend;
    // Time in the kernel goes to the code that made the call.
    recording.samples_kernel = true;
}

Result<> PreloadEngine::start(tracking::Tracker& tracker) {
    tracker_ = &tracker;
    merge_.emplace(tracker.sink());
    return {};
}

std::optional<Nanoseconds> PreloadEngine::flush() {
    collect();
    if (!feeds_.empty() && monotonic_now() < cutoff_ + kTimeToRotate) return std::nullopt;
    for (auto& [name, feed] : feeds_) feed.source->end();
    return std::exchange(cutoff_, INT64_MAX);
}

void PreloadEngine::redeclare() {
    merge_.emplace(tracker_->sink(), tracker_->recording().start);
    // The feeds that are left belong to processes that could not begin a new journal in time, such
    // as stopped ones.
    for (auto& [name, feed] : feeds_) {
        feed.source = std::make_unique<journal::Merge::Source>(*merge_);
        feed.source->set_catching_up(true);
        FileRange input(feed.file, 0, feed.read.good_bytes);
        std::ignore = journal::read_journal(input, *feed.source);
        feed.source->set_catching_up(false);
    }
    collect();
}

Nanoseconds PreloadEngine::poll(int wake, Nanoseconds timeout) {
    wait_until_ready(wake, timeout);
    collect();
    if (monotonic_now() < next_scan_) return kAtOnce;
    // The processes' journals do not mention the side files of JIT compilers, so scan for them.
    next_scan_ = monotonic_now() + kPollEvery;
    for (uint32_t pid : live_pids()) {
        for (const tracking::MappedFile& file : tracking::scan_mappings(pid))
            tracker_->sink().notice_mapping(file, pid);
    }
    return kAtOnce;
}

bool PreloadEngine::read_appended(Feed& feed) {
    // Test the lock before reading, so that everything that a dead process wrote is read.
    bool is_alive = feed.file.lock_holder().has_value();
    auto status = feed.file.status();
    if (!status) return false;
    if (status->size == 0) return is_alive || monotonic_now() < feed.found_at + kTimeToBegin;
    FileRange input(feed.file, feed.read.good_bytes, status->size);
    auto read = feed.read.good_bytes == 0
                    ? journal::read_journal(input, *feed.source)
                    : journal::read_more_journal(input, *feed.source, feed.read);
    if (read) feed.read = *read;
    return is_alive && read && !feed.read.finished;
}

void PreloadEngine::find_feeds() {
    auto names = list_folder(folder_.path());
    // Read the clock after listing, so that no journal of the next period is taken for this
    // period's.
    bool is_over = monotonic_now() >= cutoff_;
    has_later_feeds_ = false;
    for (const std::string& name : names ? *names : std::vector<std::string>()) {
        if (feeds_.contains(name)) continue;
        has_later_feeds_ = is_over;
        auto file = is_over ? Error{} : File::open_untrusted(join_path(folder_.path(), name));
        if (!file) continue;
        feeds_.emplace(name, Feed{*std::move(file),
                                  std::make_unique<journal::Merge::Source>(*merge_),
                                  {},
                                  monotonic_now()});
        saw_any_ = true;
    }
}

void PreloadEngine::collect() {
    find_feeds();
    for (auto entry = feeds_.begin(); entry != feeds_.end();) {
        Feed& feed = entry->second;
        if (read_appended(feed)) {
            ++entry;
            continue;
        }
        if (heap_interval_ != 0 && !feed.source->is_complete())
            tracker_->sink().write(
                journal::NoteEvent{"a process was killed, or left with no exit handlers. Its last "
                                   "0.2 s are missing, so what it freed in them seems live"});
        feed.source->end();
        finished_cpu_time_ += feed.source->cpu_time();
        remove_file(feed.file.path());
        entry = feeds_.erase(entry);
    }
}

bool PreloadEngine::targets_gone() {
    collect();
    return feeds_.empty() && !has_later_feeds_;
}

Nanoseconds PreloadEngine::measure_cpu_time() {
    Nanoseconds total = finished_cpu_time_;
    for (const auto& [name, feed] : feeds_) total += feed.source->cpu_time();
    return total;
}

void PreloadEngine::stop() {
    cutoff_ = INT64_MAX;
    if (!targets_gone()) {
        wait_until_ready(-1, kLastFlush);
        collect();
    }
    if (!saw_any_)
        tracker_->sink().write(journal::NoteEvent{
            "no process loaded the library, or none could write to the temporary folder"});
}

std::vector<uint32_t> PreloadEngine::live_pids() {
    std::vector<uint32_t> pids;
    for (const auto& [name, feed] : feeds_) {
        if (uint32_t pid = feed.file.lock_holder().value_or(0); pid != 0) pids.push_back(pid);
    }
    return pids;
}

}  // namespace sonde::engines::preload
