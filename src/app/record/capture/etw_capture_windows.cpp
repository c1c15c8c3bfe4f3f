#include <algorithm>
#include <set>

#include "app/record/capture/etw_capture.hpp"
#include "app/record/output/journal_file.hpp"
#include "engines/etw/providers.hpp"
#include "object/foreign.hpp"
#include "os/clock.hpp"
#include "os/process/tasks.hpp"
#include "os/windows.hpp"

namespace sonde::record {
namespace {

namespace etw = engines::etw;
using Kind = etw::Request::Kind;

constexpr Nanoseconds kCopyEvery = kSecond / 2;
/// Nothing wakes us when a process exits.
constexpr Nanoseconds kLookEvery = 20 * kMillisecond;

/// A log that has not been merged has the kernel's paths, and no debug ids.
class Identifier final : public journal::EventSink {
public:
    /// A file that has not changed since `started_at` is the one that was loaded.
    Identifier(journal::EventSink& sink, Nanoseconds started_at)
        : sink_(sink), started_at_(started_at) {}

    void write(const journal::Event& event) override {
        // The supervisor ends the recording.
        if (std::holds_alternative<journal::EndEvent>(event)) return;
        if (const auto* process = std::get_if<journal::ProcessEvent>(&event))
            process->end == 0 ? static_cast<void>(live_pids.insert(process->pid))
                              : static_cast<void>(live_pids.erase(process->pid));
        const auto* given = std::get_if<journal::ModuleEvent>(&event);
        if (given == nullptr || given->kind != journal::ModuleKind::kBinary)
            return sink_.write(event);
        journal::ModuleEvent module = *given;
        module.path = windows::plain_path(module.path);
        auto source = object::Source::open(module.path);
        auto file = source ? object::parse_pe(*source) : std::nullopt;
        // The kernel often logs the link time as 0.
        constexpr size_t kTimeDigits = 8;
        size_t skipped =
            module.code_id.starts_with(std::string(kTimeDigits, '0')) ? kTimeDigits : 0;
        if (file && file->code_id.substr(skipped) == module.code_id.substr(skipped) &&
            (skipped == 0 || (*source)->status().changed < started_at_)) {
            module.cpu = file->cpu;
            module.code_id = file->code_id;
            module.debug_id = file->debug_id;
            module.debug_path = file->debug_path;
        }
        sink_.write(module);
    }

    std::set<uint32_t> live_pids;

private:
    journal::EventSink& sink_;
    Nanoseconds started_at_;
};

}  // namespace

Result<std::unique_ptr<Capture>> EtwCapture::prepare(const Options& options,
                                                     launch::Command* command, Feedback& feedback) {
    auto capture = std::make_unique<EtwCapture>(options, command, feedback);
    for (uint32_t pid : options.pids) SONDE_TRY(capture->follow(pid));
    if (command != nullptr) SONDE_TRY(capture->follow(static_cast<uint32_t>(command->pid())));
    SONDE_TRY(capture->start());
    return std::unique_ptr<Capture>(std::move(capture));
}

Result<> EtwCapture::start() {
    interval_ = std::clamp(interval_of(options_.rate), etw::kShortestInterval, kSecond) /
                etw::kIntervalUnit * etw::kIntervalUnit;
    etw::Request request{Kind::kStart, options_.records_waits || options_.marks_switches ? 1U : 0U,
                         interval_};
    for (const std::string& text : options_.providers) {
        SONDE_ASSIGN(request.providers.at(request.provider_count++),
                     etw::parse_provider(text, feedback_));
    }
    SONDE_ASSIGN(client_, etw::Client::connect(feedback_));
    SONDE_TRY(client_->ask(request));
    SONDE_TRY(open_log());
    if (std::abs(interval_ - interval_of(options_.rate)) >= etw::kIntervalUnit)
        feedback_.note(
            format("sampling at {:.0f} Hz, the nearest that ETW does", rate_of(interval_)));
    return {};
}

Result<> EtwCapture::open_log() {
    copied_ = 0;
    next_copy_ = 0;
    SONDE_ASSIGN(log_, options_.rotation != 0 ? File::temporary()
                                              : create_numbered(options_.output, ".etl"));
    return {};
}

EtwCapture::~EtwCapture() {
    if (!keeps_log_ && options_.rotation == 0 && !log_.path().empty()) remove_file(log_.path());
}

void EtwCapture::begin(journal::EventSink& sink, journal::RecordingEvent recording) {
    recording.interval = interval_;
    recording.engine = format("ETW at {:.5g} Hz", rate_of(interval_));
    recording.samples_kernel = true;
    recording.has_waits = options_.records_waits;
    recording.views |= raw(journal::View::kSampledOnly);
    sink.write(recording);
    sink_ = &sink;
    live_.recording = std::move(recording);
}

Result<> EtwCapture::follow(uint32_t pid) {
    live_.roots.push_back({pid, monotonic_now()});
    return {};
}

Result<> EtwCapture::copy_log(Kind reading) {
    while (true) {
        SONDE_ASSIGN(Buffer part, client_->ask({.kind = reading, .offset = copied_}));
        if (part.empty()) return {};
        SONDE_TRY(log_.write(part));
        copied_ += part.size();
    }
}

void EtwCapture::pump(int wake, Nanoseconds timeout) {
    wait_until_ready(wake, std::min(timeout, kLookEvery));
    if (monotonic_now() < next_copy_) return;
    // It is only in case we are killed, so a failure can wait for the last copy.
    next_copy_ = copy_log(Kind::kRead) ? monotonic_now() + kCopyEvery : INT64_MAX;
}

bool EtwCapture::targets_gone() {
    return std::ranges::all_of(options_.pids, [](uint32_t pid) {
        auto status = os::process_status(pid);
        return !status || status->state == os::TaskStatus::State::kDead;
    });
}

Nanoseconds EtwCapture::measure_cpu_time() {
    if (command_ == nullptr) return 0;
    launch::CpuTimes times = command_->times();
    Nanoseconds total = times.user + times.kernel;
    std::vector<uint32_t> pids = command_->orphans();
    if (!command_->status()) pids.push_back(static_cast<uint32_t>(command_->pid()));
    for (uint32_t pid : pids)
        total += launch::cpu_times_of(pid).user + launch::cpu_times_of(pid).kernel;
    return total;
}

void EtwCapture::replay_log(Result<> status, Kind reading) {
    auto copy_rest = [&]() -> Result<> {
        SONDE_TRY(copy_log(reading));
        // Stopping has rewritten the header.
        SONDE_ASSIGN(Buffer head, client_->ask({reading}));
        OVERLAPPED start{};
        DWORD written = 0;
        if (::WriteFile(windows::native(log_.descriptor()), head.data(),
                        static_cast<DWORD>(head.size()), &written, &start) == 0)
            return windows::failed("write", log_.path());
        return {};
    };
    if (Result<> copied = copy_rest(); !copied) status = copied;
    if (!status)
        sink_->write(journal::NoteEvent{"the log may lack its end: " + status.error().message});
    // The helper is elevated, and so goes as soon as it can.
    if (reading == Kind::kRead) client_.reset();
    Identifier identifier(*sink_, live_.recording.wall_start);
    FileRange input(log_, 0, copied_);
    Result<> read =
        etl::replay(input, {.marks_switches = options_.marks_switches, .live = &live_}, identifier);
    if (!read) sink_->write(journal::NoteEvent{"ETW gave no samples: " + read.error().message});
    keeps_log_ = options_.rotation == 0 && (options_.keeps_etl || (!read && copied_ != 0));
    if (live_.roots.empty() || !read) return;
    // The next log will not tell whose children they are. With no root at all, it would keep all.
    live_.roots = {{kNone}};
    for (uint32_t pid : identifier.live_pids) live_.roots.push_back({pid});
}

std::optional<Nanoseconds> EtwCapture::end_period() {
    Nanoseconds end = monotonic_now();
    auto turned = client_->ask({Kind::kTurn});
    gap_ = monotonic_now() - end;
    replay_log(turned ? Result<>() : turned.error(), Kind::kReadEnded);
    return end;
}

void EtwCapture::begin_period(Nanoseconds start, Nanoseconds wall_start) {
    live_.recording.start = start;
    live_.recording.wall_start = wall_start;
    sink_->write(live_.recording);
    sink_->write(journal::NoteEvent{format(
        "ETW's trace was started again for this period, so up to {} at its start have no samples",
        duration_text(gap_))});
    if (Result<> opened = open_log(); !opened)
        sink_->write(journal::NoteEvent{opened.error().message});
}

void EtwCapture::stop() {
    feedback_.progress("reading the kernel's log", 0, 0);
    auto stopped = client_->ask({Kind::kStop});
    replay_log(stopped ? Result<>() : stopped.error(), Kind::kRead);
    if (keeps_log_) feedback_.note("kept " + log_.path());
}

}  // namespace sonde::record
