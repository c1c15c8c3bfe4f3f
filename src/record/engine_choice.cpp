#include "record/engine_choice.hpp"

#include "record/cgroup.hpp"
#include "record/perf_capture.hpp"
#include "record/signal_capture.hpp"
#include "record/suspend_capture.hpp"

namespace sonde::record {
namespace {

namespace suspend = engines::suspend;

Result<std::unique_ptr<Capture>> prepare_suspend(const Options& options, const Command* command,
                                                 Feedback& feedback) {
    if (options.whole_system) return fail("only perf can record the whole system");
    SONDE_ASSIGN(auto debugger, suspend::Debugger::create());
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
    double rate = std::min(options.rate, suspend::SuspendEngine::kMaxRate);
    if (rate < options.rate)
        feedback.note(format("sampling at {:.0f} Hz, the most that the suspend engine does", rate));
    auto capture = std::make_unique<SuspendCapture>(
        std::move(debugger),
        suspend::SuspendEngine::Options{interval_of(rate), options.records_waits, options.ruby},
        command == nullptr);
    for (uint32_t pid : pids) SONDE_TRY(capture->follow(pid));
    return std::unique_ptr<Capture>(std::move(capture));
}

Result<Choice> prepare(Engine engine, const Options& options, Feedback& feedback) {
    Choice choice;
    std::vector<std::string> words = options.command;
    if (engine == Engine::kSignal) {
        if (words.empty()) return fail("it can only record a command that Sonde starts");
        SONDE_ASSIGN(choice.capture, SignalCapture::prepare(words, options, feedback));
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

}  // namespace

Result<Choice> choose_engine(const Options& options, Feedback& feedback) {
    for (uint32_t pid : options.pids) SONDE_TRY(suspend::check_observable(pid));
    if (!options.cgroup.empty()) SONDE_TRY(open_cgroup(options.cgroup));
    if (options.heap_interval != 0) {
        auto choice = prepare(Engine::kSignal, options, feedback);
        if (choice) return choice;
        return fail("cannot profile the heap: {}{}", choice.error().message,
                    choice.error().message.find("statically") != std::string::npos
                        ? ". Link libsonde-heap.a into it, and run it with SONDE_OUTPUT set"
                        : "");
    }
    if (!options.event.empty()) {
        auto choice = prepare(Engine::kPerf, options, feedback);
        if (choice) return choice;
        return within("cannot sample on " + options.event, choice.error());
    }
    if (options.engine != Engine::kAuto) {
        auto choice = prepare(options.engine, options, feedback);
        if (choice) return choice;
        return within(format("cannot record with the {} engine", kEngineNames[raw(options.engine)]),
                      choice.error());
    }
    Engine last = options.whole_system      ? Engine::kPerf
                  : options.command.empty() ? Engine::kSuspend
                                            : Engine::kSignal;
    std::string reasons;
    for (auto number = raw(Engine::kPerf); number <= raw(last); number++) {
        auto choice = prepare(static_cast<Engine>(number), options, feedback);
        if (choice && (!reasons.empty() || options.is_verbose)) {
            feedback.note(
                format("using the {} engine.{}", kEngineNames[number],
                       reasons.empty() ? " It is the first choice, and works here" : reasons));
        }
        if (choice) return choice;
        reasons += format("{} Not {}: {}", reasons.empty() ? "" : ".", kEngineNames[number],
                          choice.error().message);
    }
    return fail("no engine can record this.{}", reasons);
}

}  // namespace sonde::record
