#include "record/cgroup.hpp"
#include "record/engine_choice.hpp"
#include "record/perf_access.hpp"
#include "record/perf_capture.hpp"
#include "record/stub_capture.hpp"
#include "record/suspend_capture.hpp"

namespace sonde::record {
namespace {

namespace suspend = engines::suspend;

Result<std::unique_ptr<Capture>> prepare_suspend(const Options& options, const Command* command,
                                                 Feedback& feedback) {
    if (options.whole_system) return fail("only perf can record the whole system");
    std::vector<uint32_t> pids = options.pids;
    if (command != nullptr) pids = {static_cast<uint32_t>(command->pid())};
    for (uint32_t pid : pids) SONDE_TRY(suspend::check_stoppable(pid));
    if (!options.cgroup.empty()) {
        SONDE_ASSIGN(pids, processes_in_cgroup(options.cgroup));
        auto is_stoppable = [](uint32_t pid) {
            return static_cast<bool>(suspend::check_stoppable(pid));
        };
        if (!pids.empty() && std::ranges::none_of(pids, is_stoppable))
            SONDE_TRY(suspend::check_stoppable(pids[0]));
    }
    return SuspendCapture::prepare(options, pids, feedback);
}

}  // namespace

std::span<const Engine> system_engines() {
    static constexpr std::array kEngines{Engine::kPerf, Engine::kSuspend, Engine::kSignal};
    return kEngines;
}

Engine heap_engine() { return Engine::kSignal; }

Result<> check_options(Options& options) {
    SONDE_TRY(refuse_windows_options(options));
    options.stack_copy = std::min(options.stack_copy, engines::kMaxStackCopy);
    if (!options.event.empty()) SONDE_TRY(choose_event(options));
    if (!options.cgroup.empty()) SONDE_TRY(open_cgroup(options.cgroup));
    return {};
}

Result<Choice> prepare_engine(Engine engine, const Options& options, Feedback& feedback) {
    Choice choice;
    std::vector<std::string> words = options.command;
    if (engine == Engine::kSignal) {
        if (words.empty()) return fail("it can only record a command that Sonde starts");
        SONDE_ASSIGN(choice.capture, StubCapture::prepare(words, options, feedback));
    }
    if (!words.empty()) {
        SONDE_ASSIGN(Command command, Command::prepare(words));
        choice.command = std::make_unique<Command>(std::move(command));
    }
    if (engine == Engine::kPerf) {
        SONDE_ASSIGN(
            choice.capture,
            PerfCapture::prepare(options, choice.command ? choice.command->pid() : 0, feedback));
        return choice;
    }
    if (engine == Engine::kSuspend) {
        SONDE_ASSIGN(choice.capture, prepare_suspend(options, choice.command.get(), feedback));
    }
    // Only perf follows a process whose parent has exited by itself.
    if (choice.command) choice.command->adopt_orphans();
    if (options.marks_switches)
        feedback.note("there will be no markers of context switches, which only perf sees");
    if (options.records_waits && engine == Engine::kSignal)
        feedback.note("waiting time will not be recorded, since the signal engine cannot see it");
    return choice;
}

}  // namespace sonde::record
