#include "app/record/capture/engine_choice.hpp"

#include "debugger/debugger.hpp"

namespace sonde::record {

Result<> refuse_linux_options(Options& options) {
    options.ruby.mode = ruby::Mode::kOff;
    std::string given = !options.event.empty()    ? "-e"
                        : options.counts_mappings ? "--heap-mmap"
                        : !options.cgroup.empty() ? "--cgroup"
                                                  : "";
    if (given.empty()) return {};
    return Error{given + " works only on Linux", 0, Cause::kInvalid};
}

Result<> refuse_windows_options(const Options& options) {
    if (options.providers.empty() && !options.keeps_etl) return {};
    return Error{"--provider and --keep-etl work only on Windows", 0, Cause::kInvalid};
}

Result<Choice> choose_engine(const Options& options, Feedback& feedback) {
    for (uint32_t pid : options.pids) SONDE_TRY(debugger::check_observable(pid));
    if (options.heap_interval != 0) {
        auto choice = prepare_engine(heap_engine(), options, feedback);
        if (choice) return choice;
        return fail("cannot profile the heap: {}{}", choice.error().message,
                    choice.error().message.find("statically") != std::string::npos
                        ? ". Link libsonde-heap.a into it, and run it with SONDE_OUTPUT set"
                        : "");
    }
    if (!options.event.empty()) {
        auto choice = prepare_engine(Engine::kPerf, options, feedback);
        if (choice) return choice;
        return within("cannot sample on " + options.event, choice.error());
    }
    if (options.engine != Engine::kAuto) {
        auto choice = prepare_engine(options.engine, options, feedback);
        if (choice) return choice;
        return within(format("cannot record with the {} engine", kEngineNames[raw(options.engine)]),
                      choice.error());
    }
    std::string reasons;
    for (Engine engine : automatic_engines(options)) {
        auto choice = prepare_engine(engine, options, feedback);
        if (choice && (!reasons.empty() || options.is_verbose)) {
            feedback.note(
                format("using the {} engine.{}", kEngineNames[raw(engine)],
                       reasons.empty() ? " It is the first choice, and works here" : reasons));
        }
        if (choice) return choice;
        reasons += format("{} Not {}: {}", reasons.empty() ? "" : ".", kEngineNames[raw(engine)],
                          choice.error().message);
    }
    return fail("no engine can record this.{}", reasons);
}

}  // namespace sonde::record
