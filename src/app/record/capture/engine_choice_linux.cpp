#include <unistd.h>

#include "app/record/capture/cgroup.hpp"
#include "app/record/capture/engine_choice.hpp"
#include "app/record/capture/perf_access.hpp"
#include "app/record/capture/perf_capture.hpp"
#include "app/record/capture/suspend_capture.hpp"
#include "app/record/preloading/preloading_posix.hpp"
#include "app/record/preloading/stub_capture.hpp"
#include "engines/timer/debugger.hpp"
#include "in_process/signals/cpu_timer.hpp"

namespace sonde::record {
namespace {

namespace suspend = engines::suspend;

Result<std::unique_ptr<Capture>> prepare_tracing(Engine engine, const Options& options,
                                                 const launch::Command* command,
                                                 Feedback& feedback) {
    if (options.whole_system) return fail("only perf can record the whole system");
    std::vector<uint32_t> pids = options.pids;
    if (command != nullptr) pids = {static_cast<uint32_t>(command->pid())};
    for (uint32_t pid : pids) SONDE_TRY(debugger::check_stoppable(pid));
    if (!options.cgroup.empty()) {
        SONDE_ASSIGN(pids, processes_in_cgroup(options.cgroup));
        auto is_stoppable = [](uint32_t pid) {
            return static_cast<bool>(debugger::check_stoppable(pid));
        };
        if (!pids.empty() && std::ranges::none_of(pids, is_stoppable))
            SONDE_TRY(debugger::check_stoppable(pids[0]));
    }
    if (engine == Engine::kSuspend) return SuspendCapture::prepare(options, pids, feedback);
    bool has_perf = can_open_perf_events();
    SONDE_ASSIGN(auto debugger, engines::timer::TimerDebugger::create(has_perf));
    if (command != nullptr && !changes_identity(binary_run_by(options.command)))
        debugger->await_execs();
    double highest_rate = has_perf ? suspend::SuspendEngine::kMaxRate : rate_of(in_process::tick());
    return SuspendCapture::prepare({"timer", std::move(debugger), highest_rate}, options, pids,
                                   feedback);
}

}  // namespace

std::span<const Engine> system_engines() {
    static constexpr std::array kEngines{Engine::kPerf, Engine::kSignal, Engine::kTimer,
                                         Engine::kSuspend};
    return kEngines;
}

std::vector<Engine> automatic_engines(const Options& options) {
    // Never suspend, whose stops can end a system call early.
    if (options.whole_system) return {Engine::kPerf};
    if (options.command.empty()) return {Engine::kPerf, Engine::kTimer};
    return {Engine::kPerf, Engine::kSignal, Engine::kTimer};
}

Engine heap_engine() { return Engine::kSignal; }

Result<> check_options(Options& options) {
    SONDE_TRY(refuse_windows_options(options));
    options.stack_copy = std::min(options.stack_copy, engines::kMaxStackCopy);
    if (!options.event.empty()) SONDE_TRY(choose_event(options));
    if (!options.cgroup.empty()) SONDE_TRY(open_cgroup(options.cgroup));
    return {};
}

Result<std::unique_ptr<debugger::Debugger>> create_gentle_debugger() {
    SONDE_ASSIGN(auto debugger, engines::timer::TimerDebugger::create(can_open_perf_events()));
    return std::unique_ptr<debugger::Debugger>(std::move(debugger));
}

Result<Choice> prepare_engine(Engine engine, const Options& options, Feedback& feedback) {
    Choice choice;
    std::vector<std::string> words = options.command;
    if (engine == Engine::kSignal) {
        if (words.empty()) return fail("it can only record a command that Sonde starts");
        SONDE_ASSIGN(choice.capture, StubCapture::prepare(words, options, feedback));
    }
    if (!words.empty()) {
        SONDE_ASSIGN(launch::Command command, launch::Command::prepare(words));
        // A container's first process gets all orphans, which would stay zombies.
        if (::getpid() == 1) command.adopt_orphans();
        choice.command = std::make_unique<launch::Command>(std::move(command));
    }
    if (engine == Engine::kPerf) {
        SONDE_ASSIGN(
            choice.capture,
            PerfCapture::prepare(options, choice.command ? choice.command->pid() : 0, feedback));
        return choice;
    }
    if (engine == Engine::kSignal) {
        SONDE_TRY(choice.capture->follow(static_cast<uint32_t>(choice.command->pid())));
    } else {
        SONDE_ASSIGN(choice.capture,
                     prepare_tracing(engine, options, choice.command.get(), feedback));
    }
    // That changes what getppid returns, so only an engine that was asked for by name may do it.
    if (choice.command && engine == Engine::kSuspend) choice.command->adopt_orphans();
    if (options.marks_switches)
        feedback.note("there will be no markers of context switches, which only perf sees");
    return choice;
}

}  // namespace sonde::record
