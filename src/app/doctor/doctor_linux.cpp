#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "app/doctor/doctor.hpp"
#include "debugger/proc_debugger.hpp"
#include "engines/perf/access.hpp"
#include "sonde/perf/event.hpp"

namespace sonde::doctor {
namespace {

/// The event is never enabled.
Result<std::string> try_event(perf::Target target, bool with_kernel, std::string_view meaning) {
    if (!engines::check_perf_survivable()) return fail("it needs perf");
    perf_event_attr attributes{};
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.disabled = attributes.exclude_hv = true;
    attributes.exclude_kernel = !with_kernel;
    SONDE_TRY(perf::Event::open(attributes, target));
    return std::string(meaning);
}

/// Yama treats a descendant differently, so one child tries to attach to another.
Result<std::string> try_attaching() {
    SONDE_ASSIGN(auto pipe, make_pipe());
    pid_t target = ::fork();
    if (target < 0) return system_error("cannot start a process", errno);
    if (target == 0) {
        pipe.second = {};
        ::_exit(read_up_to(pipe.first, 1) ? 0 : 1);
    }
    auto verdict = run_trial([&]() -> Result<std::string> {
        SONDE_TRY(debugger::probe_stopping(static_cast<uint32_t>(target)));
        return std::string("for snapshot, and for -p with the suspend engine");
    });
    pipe.second = {};
    ::waitpid(target, nullptr, 0);
    return verdict;
}

}  // namespace

Result<std::string> run_trial(const std::function<Result<std::string>()>& trial) {
    SONDE_ASSIGN(auto pipe, make_pipe());
    std::ignore = std::signal(SIGCHLD, SIG_DFL);
    pid_t child = ::fork();
    if (child < 0) return system_error("cannot start a process", errno);
    if (child == 0) {
        Result<std::string> result = trial();
        ::_exit(pipe.second.write(as_bytes(result ? *result : result.error().message)) && result
                    ? 0
                    : 1);
    }
    pipe.second = {};
    SONDE_ASSIGN(Buffer text, read_up_to(pipe.first, kMiB));
    int status = 0;
    ::waitpid(child, &status, 0);
    if (WIFSIGNALED(status))
        return fail("the trial was killed ({})", ::strsignal(WTERMSIG(status)));
    if (status != 0) return Error{std::string(as_text(text))};
    return std::string(as_text(text));
}

std::vector<Finding> examine_system() {
    auto cpus = perf::online_cpus();
    return {
        Finding::of("kernel", try_event({}, true, "perf's stacks have the kernel's frames")),
        Finding::of("system", cpus ? try_event({-1, cpus->front()}, false, "for -a and --cgroup")
                                   : cpus.error()),
        Finding::of("attach", try_attaching())};
}

}  // namespace sonde::doctor
