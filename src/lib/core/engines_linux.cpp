#include <sys/syscall.h>

#include "engines/perf/events.hpp"
#include "engines/perf/local_engine.hpp"
#include "engines/signal/engine.hpp"
#include "in_process/signals/seccomp.hpp"
#include "in_process/signals/timers.hpp"
#include "lib/core/engines.hpp"
#include "lib/core/host/host.hpp"

namespace sonde::lib {
namespace {

using engines::signal::SignalEngine;

}  // namespace

Result<Choice> choose_engine(const Settings& settings, bool may_be_brief) {
    if (settings.engine == SONDE_ENGINE_SUSPEND)
        return fail("the library has the suspend engine only on Windows and macOS");
    if (!file_size("/proc/self")) return fail("it needs /proc, to find threads and libraries");
    if (settings.engine == SONDE_ENGINE_SIGNAL || !settings.samples_cpu) return Choice{};
    bool is_automatic = settings.engine == SONDE_ENGINE_AUTO;
    auto instead = [&](const char* reason, const Error& error) {
        return is_automatic ? Result<Choice>({.reason = reason}) : error;
    };
    if (is_automatic && in_process::has_filter())
        return Choice{.reason = "seccomp may forbid perf"};
    if (!in_process::may_call(SYS_perf_event_open))
        return fail("a seccomp filter forbids perf_event_open");
    // A child that serves one request would be gone before perf's first sample.
    if (is_automatic && may_be_brief)
        return Choice{.reason = "a child may be too short for perf", .is_provisional = true};
    if (!in_process::can_list_threads())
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

Nanoseconds interval_for(uint32_t engine, double rate) {
    Feedback silent;
    return engine == SONDE_ENGINE_PERF
               ? engines::choose_interval(rate, perf::Kernel::system(), silent)
               : SignalEngine::interval_for(rate);
}

std::unique_ptr<engines::Engine> make_engine(const Choice& choice, const Settings& settings,
                                             tracking::Tracker& tracker,
                                             tracking::Tracker::Process& process) {
    if (choice.engine != SONDE_ENGINE_PERF)
        return std::make_unique<SignalEngine>(tracker, process, host::is_interposed);
    return std::make_unique<engines::LocalPerfEngine>(
        tracker, process,
        engines::LocalPerfOptions{0, choice.samples_kernel, settings.engine == SONDE_ENGINE_AUTO},
        perf::Kernel::system());
}

void reset_engines_after_fork() noexcept { SignalEngine::reset_after_fork(); }

bool register_thread() noexcept { return in_process::register_thread(); }

}  // namespace sonde::lib
