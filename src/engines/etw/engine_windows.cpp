#include <algorithm>
#include <set>

#include "engines/etw/engine.hpp"
#include "engines/etw/providers.hpp"
#include "object/pe/pe.hpp"
#include "os/clock.hpp"
#include "os/process/tasks.hpp"
#include "os/windows.hpp"

namespace sonde::engines::etw {
namespace {

constexpr Nanoseconds kCopyEvery = kSecond / 2;
/// Nothing wakes us when a process exits.
constexpr Nanoseconds kPollExitsEvery = 20 * kMillisecond;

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
        auto file = source ? object::Pe::parse(*source) : std::nullopt;
        // The kernel often logs the link time as 0.
        constexpr size_t kTimeDigits = 8;
        size_t skipped =
            module.code_id.starts_with(std::string(kTimeDigits, '0')) ? kTimeDigits : 0;
        if (file && file->ids().code_id.substr(skipped) == module.code_id.substr(skipped) &&
            (skipped == 0 || (*source)->status().changed < started_at_)) {
            module.cpu = file->cpu();
            module.code_id = file->ids().code_id;
            module.debug_id = file->ids().debug_id;
            module.debug_path = file->ids().debug_path;
        }
        sink_.write(module);
    }

    std::set<uint32_t> live_pids;

private:
    journal::EventSink& sink_;
    Nanoseconds started_at_;
};

}  // namespace

Opened EtwEngine::open(const engines::Request& request, Feedback& feedback) {
    auto engine = std::make_unique<EtwEngine>(request, feedback);
    for (uint32_t pid : request.pids) SONDE_TRY(engine->follow(pid));
    if (request.scope == Scope::kCommand) {
        SONDE_ASSIGN(uint32_t pid, request.launcher->prepare(request.command, {}));
        // Nobody is asked to elevate for a command that cannot start.
        if (pid == 0) return engine;
        SONDE_TRY(engine->follow(pid));
    }
    SONDE_TRY(engine->start_trace());
    return engine;
}

EtwEngine::EtwEngine(engines::Request request, Feedback& feedback)
    : request_(std::move(request)),
      feedback_(feedback),
      interval_(std::clamp(interval_of(request_.rate), kShortestInterval, kSecond) / kIntervalUnit *
                kIntervalUnit) {}

Result<> EtwEngine::start_trace() {
    bool has_switches = request_.wanted_features.has(Feature::kWaits) ||
                        request_.wanted_features.has(Feature::kSwitchMarkers);
    etw::Request request{Request::Kind::kStart, has_switches ? 1U : 0U, interval_};
    for (const std::string& text : request_.providers) {
        SONDE_ASSIGN(request.providers.at(request.provider_count++),
                     parse_provider(text, feedback_));
    }
    SONDE_ASSIGN(client_, Client::connect(feedback_));
    SONDE_TRY(client_->ask(request));
    SONDE_TRY(open_log());
    if (std::abs(interval_ - interval_of(request_.rate)) >= kIntervalUnit)
        feedback_.note(
            format("sampling at {:.0f} Hz, the nearest that ETW does", rate_of(interval_)));
    return {};
}

Result<> EtwEngine::open_log() {
    copied_ = 0;
    next_copy_ = 0;
    SONDE_ASSIGN(
        log_, request_.rotation != 0 ? File::temporary() : request_.create_beside_output(".etl"));
    return {};
}

EtwEngine::~EtwEngine() {
    if (!keeps_log_ && request_.rotation == 0 && !log_.path().empty()) remove_file(log_.path());
}

void EtwEngine::describe(journal::RecordingEvent& recording) const {
    recording.interval = interval_;
    recording.engine = format("ETW at {:.5g} Hz", rate_of(interval_));
    recording.method.engine = journal::EngineId::kEtw;
    recording.samples_kernel = true;
    recording.has_waits = request_.wanted_features.has(Feature::kWaits);
    recording.views |= raw(journal::View::kSampledOnly);
}

Result<> EtwEngine::start(tracking::Tracker& tracker) {
    tracker_ = &tracker;
    live_.recording = tracker.recording();
    return {};
}

Result<> EtwEngine::follow(uint32_t pid) {
    live_.roots.push_back({pid, monotonic_now()});
    return {};
}

Result<> EtwEngine::copy_log(Request::Kind reading) {
    while (true) {
        SONDE_ASSIGN(Buffer part, client_->ask({.kind = reading, .offset = copied_}));
        if (part.empty()) return {};
        SONDE_TRY(log_.write(part));
        copied_ += part.size();
    }
}

Nanoseconds EtwEngine::poll(int /*wake*/, Nanoseconds /*timeout*/) {
    // These copies matter only if we are killed, so a failure can wait for the last one.
    if (monotonic_now() >= next_copy_)
        next_copy_ = copy_log(Request::Kind::kRead) ? monotonic_now() + kCopyEvery : INT64_MAX;
    return monotonic_now() + kPollExitsEvery;
}

bool EtwEngine::targets_gone() {
    return std::ranges::all_of(request_.pids, [](uint32_t pid) {
        auto status = os::process_status(pid);
        return !status || status->state == os::TaskStatus::State::kDead;
    });
}

Nanoseconds EtwEngine::measure_cpu_time() {
    return request_.scope == Scope::kCommand ? request_.launcher->cpu_time() : 0;
}

void EtwEngine::replay_log(Result<> status, Request::Kind reading) {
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
        tracker_->sink().write(
            journal::NoteEvent{"the log may lack its end: " + status.error().message});
    // The helper is elevated, and so goes as soon as it can.
    if (reading == Request::Kind::kRead) client_.reset();
    Identifier identifier(tracker_->sink(), live_.recording.wall_start);
    FileRange input(log_, 0, copied_);
    Result<> read = etl::replay(
        input,
        {.marks_switches = request_.wanted_features.has(Feature::kSwitchMarkers), .live = &live_},
        identifier);
    if (!read)
        tracker_->sink().write(journal::NoteEvent{"ETW gave no samples: " + read.error().message});
    keeps_log_ = request_.rotation == 0 && (request_.keeps_etl || (!read && copied_ != 0));
    if (live_.roots.empty() || !read) return;
    // The next log will not tell whose children the live processes are, so each becomes a root.
    // With no root at all, the replay would keep every process.
    live_.roots = {{kNone}};
    for (uint32_t pid : identifier.live_pids) live_.roots.push_back({pid});
}

std::optional<Nanoseconds> EtwEngine::flush() {
    Nanoseconds end = monotonic_now();
    auto turned = client_->ask({Request::Kind::kTurn});
    gap_ = monotonic_now() - end;
    replay_log(turned ? Result<>() : turned.error(), Request::Kind::kReadEnded);
    return end;
}

void EtwEngine::redeclare() {
    live_.recording = tracker_->recording();
    tracker_->sink().write(journal::NoteEvent{format(
        "ETW's trace was started again for this period, so up to {} at its start have no samples",
        duration_text(gap_))});
    if (Result<> opened = open_log(); !opened)
        tracker_->sink().write(journal::NoteEvent{opened.error().message});
}

void EtwEngine::stop() {
    feedback_.progress("reading the kernel's log", 0, 0);
    auto stopped = client_->ask({Request::Kind::kStop});
    replay_log(stopped ? Result<>() : stopped.error(), Request::Kind::kRead);
    if (keeps_log_) feedback_.note("kept " + log_.path());
}

}  // namespace sonde::engines::etw
