#include "lib/core/sampling.hpp"

#include <algorithm>
#include <cerrno>

#include "lib/core/host/host.hpp"
#include "lib/core/host/own_thread.hpp"
#include "lib/core/markers.hpp"
#include "os/clock.hpp"

namespace sonde::lib {
namespace {

/// About 1.5 MB of tables.
constexpr size_t kSegmentRows = 1 << 15;
/// The first event on an idle machine takes some 12 ms to open, and an exit would have to wait for
/// that. A program that is done sooner than this never pays.
constexpr Nanoseconds kOpenAfter = 5 * kMillisecond;

journal::UsageEvent host_usage() {
    Nanoseconds library = library_cpu_time();
    return {monotonic_now(), in_process::process_cpu_time() - library, host::kernel_time()};
}

}  // namespace

Sampling::Sampling(const Settings& settings, Choice choice, journal::EventSink& sink)
    : settings_(settings),
      choice_(choice),
      rate_(settings.rate),
      budget_(settings.cpu_budget, settings.rotation, monotonic_now(), library_cpu_time()),
      interval_(choose_interval()),
      start_(monotonic_now()),
      wall_start_(wall_now()),
      tracker_(sink, describe(), kSegmentRows),
      process_(
          tracker_.attach({in_process::own_pid(), in_process::main_tid(), start_}, host::name())),
      choose_again_at_(start_ + kSecond) {
    tracker_.set_common_labels(settings.labels);
}

Sampling::~Sampling() { want_markers(false); }

journal::RecordingEvent Sampling::describe() const {
    std::string engine = format(
        "{} at {:.5g} Hz",
        choice_.engine == SONDE_ENGINE_PERF ? "perf, CPU clock" : kEngineNames[choice_.engine],
        rate_of(interval_));
    if (*choice_.reason != '\0') engine += format(", as {}", choice_.reason);
    return {.start = start_,
            .wall_start = wall_start_,
            .interval = settings_.samples_cpu ? interval_ : 0,
            .engine = settings_.samples_cpu ? engine : "",
            .command = host::name(),
            .samples_kernel = choice_.samples_kernel,
            .heap_interval = settings_.heap_interval};
}

Nanoseconds Sampling::choose_interval() const {
    Nanoseconds full = interval_for(choice_.engine, rate_);
    return budget_.divisor() == 1 ? full
                                  : interval_for(choice_.engine, rate_of(full) / budget_.divisor());
}

Result<> Sampling::start_engine() {
    open_at_.reset();
    if (!settings_.samples_cpu || choice_.is_none) return {};
    bool is_automatic = settings_.engine == SONDE_ENGINE_AUTO;
    if (!engine_) engine_ = make_engine(choice_, settings_, tracker_, process_);
    Result<> started = engine_->run(interval_);
    if (started || !is_automatic || choice_.engine != SONDE_ENGINE_PERF) return started;
    return change_to({.reason = started.error().code == EACCES ? "perf is denied" : kOverBudget});
}

Result<> Sampling::change_to(Choice choice) {
    engine_->halt();
    engine_.reset();
    choice_ = choice;
    interval_ = choose_interval();
    begin_segment();
    return start_engine();
}

Result<> Sampling::run() {
    if (is_running_) return {};
    total_at_run_ = host_usage();
    if (!engine_ && settings_.engine == SONDE_ENGINE_AUTO && choice_.engine == SONDE_ENGINE_PERF) {
        open_at_ = monotonic_now() + kOpenAfter;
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
    open_at_.reset();
    if (engine_) engine_->halt();
    used_ = usage();
    is_running_ = false;
    drain_markers(tracker_, process_.event.pid);
}

Result<> Sampling::set_rate(double rate) {
    bool was_running = is_running_;
    auto restart_at = [&](double wanted) {
        rate_ = wanted;
        interval_ = choose_interval();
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
    if (!is_running_ || !engine_) return false;
    borrowed_time_ += engine_->take_borrowed_time();
    if (!budget_.update(monotonic_now(), library_cpu_time() + borrowed_time_, rate_of(interval_)))
        return false;
    std::ignore = set_rate(rate_);
    tell_of_budget();
    return true;
}

void Sampling::tell_of_budget() {
    if (budget_.divisor() > 1) tracker_.sink().write(journal::NoteEvent{budget_.warning()});
}

Nanoseconds Sampling::poll() {
    if (!is_running_) return in_process::kForever;
    drain_markers(tracker_, process_.event.pid);
    if (!settings_.samples_cpu || choice_.is_none) return in_process::kForever;
    if (open_at_ && monotonic_now() < *open_at_) return *open_at_;
    Result<> status = open_at_ ? start_engine() : Result<>();
    if (choice_.is_provisional && monotonic_now() >= choose_again_at_) {
        if (auto lasting = choose_engine(settings_, false)) status = change_to(*lasting);
    }
    Nanoseconds next = engine_->poll();
    if (const char* reason = engine_->shortcoming()) {
        status = change_to({.reason = reason});
        next = engine_->poll();
    }
    if (!status)
        tracker_.sink().write(journal::NoteEvent{"sampling stopped: " + status.error().message});
    return next;
}

void Sampling::drain() {
    drain_markers(tracker_, process_.event.pid);
    if (engine_) engine_->drain();
}

void Sampling::begin_period() {
    start_ = monotonic_now();
    wall_start_ = wall_now();
    used_ = {};
    total_at_run_ = host_usage();
    tracker_.modules().release_unmapped();
    begin_segment();
    tell_of_budget();
}

journal::UsageEvent Sampling::usage() const {
    if (!is_running_) return {monotonic_now(), used_.cpu, used_.kernel};
    journal::UsageEvent now = host_usage();
    Nanoseconds cpu = used_.cpu + std::max<Nanoseconds>(now.cpu - total_at_run_.cpu, 0);
    return {now.time, cpu, std::min(used_.kernel + now.kernel - total_at_run_.kernel, cpu)};
}

}  // namespace sonde::lib
