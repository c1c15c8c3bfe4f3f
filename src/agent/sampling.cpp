#include "agent/sampling.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "agent/markers.hpp"
#include "agent/own_thread.hpp"
#include "base/clock.hpp"
#include "engines/perf/events.hpp"
#include "engines/perf/local_engine.hpp"
#include "engines/signal/engine.hpp"
#include "trace/system.hpp"

namespace sonde::agent {
namespace {

namespace local = engines::local;
using engines::signal::SignalEngine;

/// About 1.5 MB of tables.
constexpr size_t kSegmentRows = 1 << 15;
/// The first event on an idle machine takes some 12 ms to open, and an exit would have to wait for
/// that. A program that is done sooner than this never pays.
constexpr Nanoseconds kOpenAfter = 5 * kMillisecond;
constexpr const char* kOverBudget = "perf would exceed its budget";

/// A filter may kill the process for a call that it does not expect.
bool is_filtered() {
    auto status = read_system_file("/proc/thread-self/status");
    return !status || (status->find("\nSeccomp:") != std::string::npos &&
                       status->find("\nSeccomp:\t0") == std::string::npos);
}

Nanoseconds interval_for(uint32_t engine, double rate) {
    Feedback silent;
    return engine == SONDE_ENGINE_PERF
               ? engines::choose_interval(rate, perf::Kernel::system(), silent)
               : SignalEngine::interval_for(rate);
}

/// Not the arguments, which may hold secrets that a profile would carry off the machine.
std::string program_name() {
    constexpr size_t kKeptByKernel = 15;
    std::string name = trace::thread_name(local::own_pid(), local::own_pid());
    std::string_view full = program_invocation_short_name;
    return name.size() == kKeptByKernel && full.starts_with(name) ? std::string(full) : name;
}

trace::UsageEvent host_usage() {
    rusage usage{};
    ::getrusage(RUSAGE_SELF, &usage);
    Nanoseconds library = library_cpu_time();
    return {monotonic_now(), local::process_cpu_time() - library,
            usage.ru_stime.tv_sec * kSecond + usage.ru_stime.tv_usec * 1000};
}

}  // namespace

Result<Sampling::Choice> Sampling::choose(const Settings& settings, bool may_be_brief) {
    if (!file_size("/proc/self")) return fail("it needs /proc, to find threads and libraries");
    if (settings.engine == SONDE_ENGINE_SIGNAL || !settings.samples_cpu) return Choice{};
    bool is_automatic = settings.engine == SONDE_ENGINE_AUTO;
    auto instead = [&](const char* reason, const Error& error) {
        return is_automatic ? Result<Choice>({.reason = reason}) : error;
    };
    if (is_automatic && is_filtered()) return Choice{.reason = "seccomp may forbid perf"};
    // A child that serves one request would be gone before perf's first sample.
    if (is_automatic && may_be_brief)
        return Choice{.reason = "a child may be too short for perf", .is_provisional = true};
    if (!local::can_list_threads())
        return instead("perf cannot find the threads",
                       fail("/proc belongs to another pid namespace"));
    perf::Kernel& kernel = perf::Kernel::system();
    auto samples_kernel = engines::probe_local_perf(kernel);
    if (!samples_kernel) return instead("perf is denied", samples_kernel.error());
    Result<> fits = engines::check_local_budget(
        {interval_of(settings.rate), *samples_kernel, is_automatic}, kernel);
    if (!fits) return instead(kOverBudget, fits.error());
    return Choice{SONDE_ENGINE_PERF, *samples_kernel};
}

Sampling::Sampling(const Settings& settings, Choice choice, trace::EventSink& sink)
    : settings_(settings),
      choice_(choice),
      rate_(settings.rate),
      interval_(interval_for(choice.engine, rate_)),
      start_(monotonic_now()),
      wall_start_(wall_now()),
      tracker_(sink, describe(), kSegmentRows),
      process_(tracker_.attach({local::own_pid(), local::own_pid(), start_}, program_name())),
      choose_again_at_(start_ + kSecond) {
    tracker_.set_common_labels(settings.labels);
}

Sampling::~Sampling() { want_markers(false); }

trace::RecordingEvent Sampling::describe() const {
    std::string engine = format("{} at {:.5g} Hz",
                                choice_.engine == SONDE_ENGINE_PERF ? "perf, CPU clock" : "signal",
                                rate_of(interval_));
    if (*choice_.reason != '\0') engine += format(", as {}", choice_.reason);
    return {.start = start_,
            .wall_start = wall_start_,
            .interval = settings_.samples_cpu ? interval_ : 0,
            .engine = settings_.samples_cpu ? engine : "",
            .command = program_name(),
            .samples_kernel = choice_.samples_kernel,
            .heap_interval = settings_.heap_interval};
}

Result<> Sampling::start_engine() {
    open_at_.reset();
    if (!settings_.samples_cpu) return {};
    bool is_automatic = settings_.engine == SONDE_ENGINE_AUTO;
    if (!engine_ && choice_.engine == SONDE_ENGINE_PERF) {
        engine_ = std::make_unique<engines::LocalPerfEngine>(
            tracker_, process_, engines::LocalPerfOptions{0, choice_.samples_kernel, is_automatic},
            perf::Kernel::system());
    } else if (!engine_) {
        engine_ = std::make_unique<SignalEngine>(tracker_, process_, settings_.threads_register);
    }
    Result<> started = engine_->run(interval_);
    if (started || !is_automatic || choice_.engine != SONDE_ENGINE_PERF) return started;
    return change_to({.reason = started.error().code == EACCES ? "perf is denied" : kOverBudget});
}

Result<> Sampling::change_to(Choice choice) {
    engine_->halt();
    engine_.reset();
    choice_ = choice;
    interval_ = interval_for(choice_.engine, rate_);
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
        interval_ = interval_for(choice_.engine, rate_);
        begin_segment();
        return was_running ? run() : Result<>();
    };
    double earlier = rate_;
    halt();
    Result<> changed = restart_at(rate);
    if (!changed) std::ignore = restart_at(earlier);
    return changed;
}

Nanoseconds Sampling::poll() {
    if (!is_running_) return local::kForever;
    drain_markers(tracker_, process_.event.pid);
    if (!settings_.samples_cpu) return local::kForever;
    if (open_at_ && monotonic_now() < *open_at_) return *open_at_;
    Result<> status = open_at_ ? start_engine() : Result<>();
    if (choice_.is_provisional && monotonic_now() >= choose_again_at_) {
        if (auto lasting = choose(settings_, false)) status = change_to(*lasting);
    }
    Nanoseconds next = engine_->poll();
    if (const char* reason = engine_->shortcoming()) {
        status = change_to({.reason = reason});
        next = engine_->poll();
    }
    if (!status)
        tracker_.sink().write(trace::NoteEvent{"sampling stopped: " + status.error().message});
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
}

trace::UsageEvent Sampling::usage() const {
    if (!is_running_) return {monotonic_now(), used_.cpu, used_.kernel};
    trace::UsageEvent now = host_usage();
    Nanoseconds cpu = used_.cpu + std::max<Nanoseconds>(now.cpu - total_at_run_.cpu, 0);
    return {now.time, cpu, std::min(used_.kernel + now.kernel - total_at_run_.kernel, cpu)};
}

}  // namespace sonde::agent
