#include "app/record/capture/engine_choice.hpp"
#include "app/record/capture/preload_capture.hpp"
#include "app/record/capture/suspend_capture.hpp"

namespace sonde::record {

std::span<const Engine> system_engines() {
    static constexpr std::array kEngines{Engine::kSuspend};
    return kEngines;
}

std::vector<Engine> automatic_engines(const Options& /*options*/) { return {Engine::kSuspend}; }

Engine heap_engine() { return Engine::kSuspend; }

Result<> check_options(Options& options) {
    SONDE_TRY(refuse_linux_options(options));
    return refuse_windows_options(options);
}

Result<std::unique_ptr<debugger::Debugger>> create_gentle_debugger() {
    return debugger::Debugger::create();
}

Result<Choice> prepare_engine(Engine engine, const Options& options, Feedback& feedback) {
    if (engine != Engine::kSuspend) return fail("macOS has only the suspend engine");
    if (options.whole_system) return fail("on macOS, Sonde cannot record the whole system");
    if (options.marks_switches) feedback.note("macOS does not tell of context switches");
    Choice choice;
    std::vector<std::string> words = options.command;
    if (words.empty()) {
        for (uint32_t pid : options.pids) SONDE_TRY(debugger::check_stoppable(pid));
        SONDE_ASSIGN(choice.capture, SuspendCapture::prepare(options, options.pids, feedback));
        return choice;
    }
    // A library in the command needs no permission.
    SONDE_ASSIGN(choice.capture, PreloadCapture::prepare(words, options, feedback));
    SONDE_ASSIGN(launch::Command command, launch::Command::prepare(words));
    choice.command = std::make_unique<launch::Command>(std::move(command));
    if (options.records_waits) feedback.note("on macOS, waiting time is recorded only with -p");
    return choice;
}

}  // namespace sonde::record
