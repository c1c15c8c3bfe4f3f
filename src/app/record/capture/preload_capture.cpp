#include "app/record/capture/preload_capture.hpp"

#include <algorithm>

#include "app/launch/command.hpp"
#include "engines/engine.hpp"
#include "os/clock.hpp"
#include "tracking/system.hpp"

namespace sonde::record {
namespace {

constexpr Nanoseconds kLastFlush = engines::kPollEvery + 50 * kMillisecond;
/// A process creates its journal, and only then locks it and writes the header.
constexpr Nanoseconds kTimeToBegin = kSecond;
constexpr Nanoseconds kTimeToTurn = kSecond / 2;

}  // namespace

Result<std::unique_ptr<Capture>> PreloadCapture::prepare(std::vector<std::string>& words,
                                                         const Options& options,
                                                         Feedback& feedback) {
    bool has_heap = options.heap_interval != 0;
    SONDE_ASSIGN(DropFolder folder, DropFolder::create());
    SONDE_ASSIGN(Preloading plan, plan_preloading(words, has_heap, options.rate, folder));
    Nanoseconds interval = plan.interval;
    if (interval != 0 && interval != interval_of(options.rate))
        feedback.note(format("sampling at {:.0f} Hz, the most that this system's timers allow",
                             rate_of(interval)));
    words.insert(std::ranges::find_if_not(words, is_assignment), plan.variables.begin(),
                 plan.variables.end());
    words.insert(
        std::ranges::find_if_not(words, is_assignment),
        {"SONDE_OUTPUT=" + join_path(session::literal_pattern(folder.path()), "%p-%n.sonde"),
         format("SONDE_ENGINE={}", plan.engine),
         format("SONDE_RATE={}", interval != 0 ? std::max(rate_of(interval), 0.1) : 0),
         "SONDE_ROTATE=" + (options.rotation != 0 ? format("{}.{:09}", options.rotation / kSecond,
                                                           options.rotation % kSecond)
                                                  : ""),
         format("SONDE_RECORDING={}", std::max<Nanoseconds>(options.rotation_origin, 1)),
         format("SONDE_CPU_BUDGET={}", options.cpu_budget), "SONDE_MAX_BYTES=63G",
         "SONDE_MAX_FILES=", "SONDE_DUMP_SIGNAL=",
         "SONDE_HEAP_INTERVAL=" + (has_heap ? std::to_string(options.heap_interval) : ""),
         format("SONDE_HEAP_MMAP={:d}", options.counts_mappings)});
    return std::unique_ptr<Capture>(std::make_unique<PreloadCapture>(
        std::move(folder), plan.engine, interval, options.heap_interval));
}

void PreloadCapture::begin(journal::EventSink& sink, journal::RecordingEvent recording) {
    recording.interval = interval_;
    recording.heap_interval = heap_interval_;
    if (interval_ != 0) recording.engine = format("{} at {:.5g} Hz", engine_, rate_of(interval_));
    // Time in the kernel goes to the code that made the call.
    recording.samples_kernel = true;
    recording_ = std::move(recording);
    sink.write(recording_);
    sink_ = &sink;
    merge_.emplace(sink);
}

std::optional<Nanoseconds> PreloadCapture::end_period() {
    collect();
    if (!feeds_.empty() && monotonic_now() < period_end_ + kTimeToTurn) return std::nullopt;
    for (auto& [name, feed] : feeds_) feed.source->end();
    return std::exchange(period_end_, INT64_MAX);
}

void PreloadCapture::begin_period(Nanoseconds start, Nanoseconds wall_start) {
    recording_.start = start;
    recording_.wall_start = wall_start;
    sink_->write(recording_);
    merge_.emplace(*sink_, start);
    held_before_ = std::exchange(held_, {});
    // These are of processes that could not begin a journal in time, such as stopped ones.
    for (auto& [name, feed] : feeds_) {
        feed.source = std::make_unique<journal::Merge::Source>(*merge_);
        feed.source->set_catching_up(true);
        FileRange input(feed.file, 0, feed.read.good_bytes);
        std::ignore = journal::read_journal(input, *feed.source);
        feed.source->set_catching_up(false);
    }
    collect();
}

void PreloadCapture::pump(int wake, Nanoseconds timeout) {
    wait_until_ready(wake, timeout);
    collect();
    if (monotonic_now() < next_scan_) return;
    // Their journals do not tell of JIT compilers' files.
    next_scan_ = monotonic_now() + engines::kPollEvery;
    for (uint32_t pid : live_pids()) {
        for (const tracking::MappedFile& file : tracking::scan_mappings(pid))
            sink_->notice_mapping(file, pid);
    }
}

bool PreloadCapture::read_on(Feed& feed) {
    // In this order, so that all that a dead process wrote is read.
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

void PreloadCapture::find_feeds() {
    auto names = list_folder(folder_.path());
    // Only now, so that no journal of the next period can be in the list unnoticed.
    bool is_over = monotonic_now() >= period_end_;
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

void PreloadCapture::collect() {
    find_feeds();
    for (auto entry = feeds_.begin(); entry != feeds_.end();) {
        Feed& feed = entry->second;
        if (read_on(feed)) {
            ++entry;
            continue;
        }
        if (heap_interval_ != 0 && !feed.source->is_complete())
            sink_->write(
                journal::NoteEvent{"a process was killed, or left with no exit handlers. Its last "
                                   "0.2 s are missing, so what "
                                   "it freed in them seems live"});
        feed.source->end();
        finished_cpu_time_ += feed.source->cpu_time();
        remove_file(feed.file.path());
        entry = feeds_.erase(entry);
    }
    hold_new_modules();
}

void PreloadCapture::hold_new_modules() {
    for (const journal::ModuleEvent& module : merge_->take_new_modules()) {
        if (module.kind != journal::ModuleKind::kBinary ||
            held_.size() >= tracking::descriptor_limit() / 4)
            continue;
        auto before = std::ranges::find_if(held_before_, [&](const tracking::HeldFile& file) {
            return file.path == module.path && object::has_identity(file.elf, module.identity);
        });
        if (before != held_before_.end()) {
            held_.push_back(*before);
        } else if (auto elf = object::open_identified(module.path, module.identity)) {
            held_.push_back({module.path, *std::move(elf)});
        }
    }
}

bool PreloadCapture::targets_gone() {
    collect();
    return feeds_.empty() && !has_later_feeds_;
}

Nanoseconds PreloadCapture::measure_cpu_time() {
    Nanoseconds total = finished_cpu_time_;
    for (const auto& [name, feed] : feeds_) total += feed.source->cpu_time();
    return total;
}

void PreloadCapture::stop() {
    period_end_ = INT64_MAX;
    if (!targets_gone()) {
        wait_until_ready(-1, kLastFlush);
        collect();
    }
    if (!saw_any_)
        sink_->write(journal::NoteEvent{
            "no process loaded the library, or none could write to the temporary folder"});
}

std::vector<uint32_t> PreloadCapture::live_pids() {
    std::vector<uint32_t> pids;
    for (const auto& [name, feed] : feeds_) {
        if (uint32_t pid = feed.file.lock_holder().value_or(0); pid != 0) pids.push_back(pid);
    }
    return pids;
}

}  // namespace sonde::record
