#include "lib/core/sampling.hpp"

#include <algorithm>

#include "in_process/state/process.hpp"
#include "lib/core/engines.hpp"
#include "lib/core/host/host.hpp"
#include "lib/core/host/own_thread.hpp"
#include "lib/core/markers.hpp"
#include "os/clock.hpp"

namespace sonde::lib {
namespace {

/// About 1.5 MB of tables.
constexpr size_t kSegmentRows = 1 << 15;
/// perf's first event on an idle machine takes some 12 ms to open, and an exit would have to wait
/// for that. So such an engine starts this much later, and a shorter program never waits.
constexpr Nanoseconds kSlowStartAfter = 5 * kMillisecond;

journal::UsageEvent host_usage() {
    Nanoseconds library = library_cpu_time();
    return {monotonic_now(), in_process::process_cpu_time() - library, host::kernel_time()};
}

}  // namespace

Sampling::Sampling(const Settings& settings, engines::Request request, engines::Choice choice,
                   journal::EventSink& sink)
    : settings_(settings),
      request_(std::move(request)),
      choice_(std::move(choice)),
      rate_(settings.rate),
      budget_(real_clock(), settings.cpu_budget, settings.rotation, library_cpu_time()),
      start_(monotonic_now()),
      wall_start_(wall_now()),
      tracker_(sink, describe(), kSegmentRows),
      process_(
          tracker_.attach({request_.pids.front(), in_process::main_tid(), start_}, host::name())),
      choose_again_at_(start_ + kSecond) {
    // Any later choice is for a process that has proved not to be short-lived.
    request_.may_be_brief = false;
    tracker_.set_common_labels(settings.labels);
}

Sampling::~Sampling() {
    want_markers(false);
    // Destroy the engine first, since the tracker must outlive it.
    choice_.engine.reset();
}

journal::RecordingEvent Sampling::describe() const {
    journal::RecordingEvent recording{.start = start_,
                                      .wall_start = wall_start_,
                                      .interval = settings_.samples_cpu ? interval() : 0,
                                      .command = host::name(),
                                      .samples_kernel = true,
                                      .heap_interval = settings_.heap_interval};
    if (!samples_cpu()) return recording;
    choice_.engine->describe(recording);
    if (!choice_.rejected.empty()) recording.engine += format(", as {}", reason_for(choice_));
    return recording;
}

Nanoseconds Sampling::interval() const {
    return choice_.engine ? choice_.engine->interval() : interval_of(rate_);
}

bool Sampling::is_provisional() const {
    return !choice_.rejected.empty() &&
           choice_.rejected.front().refusal.obstacle == engines::Obstacle::kShortProcess;
}

void Sampling::apply_rate() {
    if (!choice_.engine) return;
    choice_.engine->set_interval(interval_of(rate_));
    if (budget_.divisor() > 1) choice_.engine->set_interval(interval() * budget_.divisor());
}

Result<> Sampling::start_engine() {
    start_at_.reset();
    if (!samples_cpu()) return {};
    has_started_ = true;
    Result<> started = choice_.engine->start(tracker_);
    std::optional<engines::Obstacle> obstacle = choice_.engine->shortcoming();
    return !started && obstacle ? fall_back(*obstacle) : started;
}

Result<> Sampling::change_to(engines::Choice choice) {
    choice_.engine->stop();
    choice_ = std::move(choice);
    apply_rate();
    begin_segment();
    return start_engine();
}

Result<> Sampling::fall_back(engines::Obstacle obstacle) {
    std::vector<engines::Rejection> rejected = choice_.rejected;
    rejected.push_back({choice_.kind, {obstacle, {}}});
    Feedback silent;
    SONDE_TRY(
        change_to(engines::choose_engine(engine_kinds(), request_, silent, std::move(rejected))));
    return choice_.engine ? Result<>() : fail("no other engine works");
}

Result<> Sampling::run() {
    if (is_running_) return {};
    total_at_run_ = host_usage();
    // A named engine starts at once, so that the caller hears of its failure.
    if (!has_started_ && samples_cpu() && request_.is_automatic() &&
        choice_.kind->abilities.starts_slowly) {
        start_at_ = monotonic_now() + kSlowStartAfter;
    } else {
        SONDE_TRY(with_status(SONDE_ERROR_SYSTEM, start_engine()));
    }
    is_running_ = true;
    want_markers(true);
    return {};
}

void Sampling::halt() {
    if (!is_running_) return;
    want_markers(false);
    start_at_.reset();
    if (choice_.engine) choice_.engine->stop();
    used_ = usage();
    is_running_ = false;
    drain_markers(tracker_, process_.event.pid);
}

Result<> Sampling::set_rate(double rate) {
    bool was_running = is_running_;
    auto restart_at = [&](double wanted) {
        rate_ = wanted;
        apply_rate();
        begin_segment();
        return was_running ? run() : Result<>();
    };
    double earlier = rate_;
    halt();
    Result<> changed = restart_at(rate);
    if (!changed) std::ignore = restart_at(earlier);
    return changed;
}

bool Sampling::keep_to_budget() {
    if (!is_running_ || !has_started_ || !choice_.engine) return false;
    host_cpu_time_ += choice_.engine->take_host_cpu_time();
    if (!budget_.update(library_cpu_time() + host_cpu_time_, rate_of(interval()))) return false;
    std::ignore = set_rate(rate_);
    note_budget();
    return true;
}

void Sampling::note_budget() {
    if (budget_.divisor() > 1) tracker_.sink().write(journal::NoteEvent{budget_.warning()});
}

Nanoseconds Sampling::poll() {
    if (!is_running_) return in_process::kForever;
    drain_markers(tracker_, process_.event.pid);
    if (!samples_cpu()) return in_process::kForever;
    if (start_at_ && monotonic_now() < *start_at_) return *start_at_;
    Result<> status = start_at_ ? start_engine() : Result<>();
    if (is_provisional() && monotonic_now() >= choose_again_at_) {
        if (auto lasting = choose_engine(settings_, request_))
            status = change_to(*std::move(lasting));
    }
    // The worker does its own waiting, on the doorbell.
    auto poll_engine = [&] {
        return choice_.engine ? choice_.engine->poll(-1, 0) : in_process::kForever;
    };
    Nanoseconds next = poll_engine();
    if (auto obstacle = choice_.engine ? choice_.engine->shortcoming() : std::nullopt) {
        status = fall_back(*obstacle);
        next = poll_engine();
    }
    if (!status)
        tracker_.sink().write(journal::NoteEvent{"sampling stopped: " + status.error().message});
    return next;
}

void Sampling::drain() {
    drain_markers(tracker_, process_.event.pid);
    if (choice_.engine) choice_.engine->flush();
}

void Sampling::begin_period() {
    start_ = monotonic_now();
    wall_start_ = wall_now();
    used_ = {};
    total_at_run_ = host_usage();
    tracker_.modules().release_unmapped();
    begin_segment();
    note_budget();
}

journal::UsageEvent Sampling::usage() const {
    if (!is_running_) return {monotonic_now(), used_.cpu, used_.kernel};
    journal::UsageEvent now = host_usage();
    Nanoseconds cpu = used_.cpu + std::max<Nanoseconds>(now.cpu - total_at_run_.cpu, 0);
    return {now.time, cpu, std::min(used_.kernel + now.kernel - total_at_run_.kernel, cpu)};
}

}  // namespace sonde::lib
