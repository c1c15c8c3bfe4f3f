#include "app/record/capture/engine_choice.hpp"
#include "app/record/capture/etw_capture.hpp"
#include "app/record/capture/preload_capture.hpp"
#include "app/record/capture/suspend_capture.hpp"
#include "engines/etw/providers.hpp"

namespace sonde::record {

std::span<const Engine> system_engines() {
    static constexpr std::array kEngines{Engine::kEtw, Engine::kSuspend};
    return kEngines;
}

std::vector<Engine> automatic_engines(const Options& options) {
    if (options.whole_system) return {Engine::kEtw};
    return {Engine::kEtw, Engine::kSuspend};
}

Engine heap_engine() { return Engine::kSuspend; }

Result<> check_options(Options& options) {
    auto misuse = [](const Error& error) { return Error{error.message, 0, Cause::kInvalid}; };
    SONDE_TRY(refuse_linux_options(options));
    if (options.providers.size() > engines::etw::kMaxProviders)
        return misuse(fail("--provider takes at most {}", engines::etw::kMaxProviders));
    Feedback silent;
    for (const std::string& text : options.providers) {
        if (auto provider = engines::etw::parse_provider(text, silent); !provider)
            return misuse(provider.error());
    }
    if (options.providers.empty() && !options.keeps_etl) return {};
    if (options.engine == Engine::kSuspend || options.heap_interval != 0)
        return misuse(fail("--provider and --keep-etl need the etw engine"));
    if (options.keeps_etl && options.rotation != 0)
        return misuse(fail("give --keep-etl or --rotate, not both"));
    options.engine = Engine::kEtw;
    return {};
}

Result<std::unique_ptr<debugger::Debugger>> create_gentle_debugger() {
    return debugger::Debugger::create();
}

Result<Choice> prepare_engine(Engine engine, const Options& options, Feedback& feedback) {
    Choice choice;
    std::vector<std::string> words = options.command;
    std::string library;
    if (options.heap_interval != 0) {
        SONDE_ASSIGN(library, find_library("sonde-heap.dll"));
        SONDE_ASSIGN(choice.capture, PreloadCapture::prepare(words, options, feedback));
    }
    if (!words.empty()) {
        SONDE_ASSIGN(launch::Command command, launch::Command::prepare(words, library));
        choice.command = std::make_unique<launch::Command>(std::move(command));
    }
    if (choice.capture) return choice;
    // Nobody is asked to elevate for a command that cannot start. Releasing it tells why.
    if (choice.command && choice.command->pid() == 0) {
        SONDE_ASSIGN(choice.capture, SuspendCapture::prepare(options, {}, feedback));
    } else if (engine == Engine::kEtw) {
        SONDE_ASSIGN(choice.capture, EtwCapture::prepare(options, choice.command.get(), feedback));
    } else {
        if (options.whole_system) return fail("only etw can record the whole system");
        std::vector<uint32_t> pids = options.pids;
        if (choice.command) pids = {static_cast<uint32_t>(choice.command->pid())};
        for (uint32_t pid : pids) SONDE_TRY(debugger::check_stoppable(pid));
        SONDE_ASSIGN(choice.capture, SuspendCapture::prepare(options, pids, feedback));
        if (options.marks_switches)
            feedback.note("there will be no markers of context switches, which only etw sees");
    }
    return choice;
}

}  // namespace sonde::record
