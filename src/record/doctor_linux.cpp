#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "engines/suspend/debugger.hpp"
#include "profile/costs.hpp"
#include "record/doctor.hpp"
#include "record/perf_access.hpp"
#include "record/preloading.hpp"
#include "record/recording.hpp"
#include "sonde/perf/event.hpp"

namespace sonde::record {
namespace {

/// A recording takes over its process, and a filter may kill it.
Result<std::string> in_child(const std::function<Result<std::string>()>& work) {
    SONDE_ASSIGN(auto pipe, make_pipe());
    std::ignore = std::signal(SIGCHLD, SIG_DFL);
    pid_t child = ::fork();
    if (child < 0) return system_error("cannot start a process", errno);
    if (child == 0) {
        Result<std::string> result = work();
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

Result<std::string> judge(const Result<Saved>& saved) {
    if (!saved) {
        // Without the words that say which engine it was.
        std::string_view message = saved.error().message;
        if (message.starts_with("cannot record with"))
            message.remove_prefix(message.find(": ") + 2);
        return Error{std::string(message)};
    }
    const profile::Recording& recording = saved->profile.recording;
    size_t samples = 0;
    for (const profile::Thread& thread : saved->profile.threads)
        samples += thread.samples.time.size();
    if (samples == 0)
        return fail("it starts, but takes no samples{}",
                    recording.warnings.empty() ? "" : ": " + recording.warnings[0]);
    return format("{} [{}]", counted(samples, "sample"), recording.engine);
}

Result<std::string> try_engine(Engine engine, const std::vector<std::string>& workload) {
    SONDE_ASSIGN(DropFolder folder, DropFolder::create());
    return in_child([&] {
        Feedback quiet;
        Result<std::string> verdict = std::string();
        record({.command = workload, .engine = engine, .output = folder.path() + "/trial.folded"},
               quiet, [&](const Result<Saved>& saved) { verdict = judge(saved); });
        return verdict;
    });
}

/// The event is never enabled.
Result<std::string> try_event(perf::Target target, bool with_kernel, std::string_view meaning) {
    if (!check_perf_survivable()) return fail("it needs perf");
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
    auto verdict = in_child([&]() -> Result<std::string> {
        Result<> possible = engines::suspend::check_stoppable(static_cast<uint32_t>(target));
        if (possible) return std::string("for snapshot, and for -p with the suspend engine");
        std::string_view message = possible.error().message;
        if (message.starts_with("cannot attach")) message.remove_prefix(message.find("): ") + 3);
        return Error{std::string(message)};
    });
    pipe.second = {};
    ::waitpid(target, nullptr, 0);
    return verdict;
}

}  // namespace

std::string own_program() {
    std::error_code ignored;
    return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

std::vector<Finding> examine_machine(const std::vector<std::string>& workload) {
    std::vector<Finding> findings;
    auto add = [&](std::string_view subject, const Result<std::string>& result,
                   bool is_engine = false) {
        findings.push_back({std::string(subject), static_cast<bool>(result),
                            result ? *result : result.error().message, is_engine});
    };
    for (Engine engine : {Engine::kPerf, Engine::kSuspend, Engine::kSignal})
        add(kEngineNames[raw(engine)], try_engine(engine, workload), true);
    add("kernel", try_event({}, true, "perf's stacks have the kernel's frames"));
    auto cpus = perf::online_cpus();
    add("system",
        cpus ? try_event({-1, cpus->front()}, false, "for -a and --cgroup") : cpus.error());
    add("attach", try_attaching());
    return findings;
}

}  // namespace sonde::record
