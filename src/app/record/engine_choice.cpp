#include "app/record/engine_choice.hpp"

#include <algorithm>

#include "app/record/engines.hpp"
#include "app/record/output/journal_file.hpp"

namespace sonde::record {
namespace {

using engines::EngineKind;
using engines::Feature;
using engines::Measure;
using engines::Scope;

Scope scope_of(const Options& options) {
    if (options.whole_system) return Scope::kSystem;
    if (!options.cgroup.empty()) return Scope::kCgroup;
    return options.command.empty() ? Scope::kProcesses : Scope::kCommand;
}

Measure measure_of(const Options& options) {
    if (options.heap_interval != 0)
        return options.rate != 0 ? Measure::kTimeAndHeap : Measure::kHeap;
    return options.event.empty() ? Measure::kTime : Measure::kEvents;
}

/// Null if this system has none.
template <class Predicate>
const EngineKind* find_kind(Predicate is_wanted) {
    auto kinds = engine_kinds();
    auto found = std::ranges::find_if(kinds, is_wanted);
    return found != kinds.end() ? &*found : nullptr;
}

/// Why a request has no candidate. The command line has refused every unsupported combination but
/// these two.
Error explain_scope(const engines::Request& request) {
    if (request.scope != Scope::kSystem)
        return fail("it can only record a command that Sonde starts");
    const EngineKind* able =
        find_kind([](const EngineKind& kind) { return kind.abilities.scopes.has(Scope::kSystem); });
    return able != nullptr ? fail("only {} can record the whole system", able->name)
                           : fail("no engine of this system can record the whole system");
}

/// " Not perf: CAUSE. Not signal: CAUSE"
std::string list_rejections(const engines::Choice& choice) {
    std::string text;
    for (auto rejection = choice.rejected.begin(); rejection != choice.rejected.end();
         ++rejection) {
        std::string cause = rejection->refusal.error.message;
        if (auto next = rejection + 1;
            next != choice.rejected.end() && next->refusal.error.message == cause)
            cause = format("as for {}", next->kind->name);
        text += format("{} Not {}: {}", text.empty() ? "" : ".", rejection->kind->name, cause);
    }
    return text;
}

Error explain_failure(const engines::Choice& choice, const engines::Request& request,
                      const Options& options) {
    engines::Refusal last =
        choice.rejected.empty() ? explain_scope(request) : choice.rejected.back().refusal;
    if (options.is_trial) return last.error;
    if (request.heap_interval != 0) {
        return fail("cannot profile the heap: {}{}", last.error.message,
                    last.obstacle == engines::Obstacle::kStaticProgram
                        ? ". Link libsonde-heap.a into it, and run it with SONDE_OUTPUT set"
                        : "");
    }
    if (request.measure == Measure::kEvents)
        return within("cannot sample on " + request.event, last.error);
    if (!request.is_automatic())
        return within(format("cannot record with the {} engine", request.engine), last.error);
    return choice.rejected.empty() ? last.error
                                   : fail("no engine can record this.{}", list_rejections(choice));
}

void note_missing_features(const EngineKind& chosen, const engines::Request& request,
                           Feedback& feedback) {
    auto is_unmet = [&](Feature feature) {
        return request.wanted_features.has(feature) && !chosen.abilities.features.has(feature);
    };
    if (is_unmet(Feature::kSwitchMarkers)) {
        const EngineKind* able = find_kind([](const EngineKind& kind) {
            return kind.abilities.features.has(Feature::kSwitchMarkers);
        });
        feedback.note(format("there will be no markers of context switches, which {} sees",
                             able != nullptr ? format("only {}", able->name) : "no engine here"));
    }
    if (is_unmet(Feature::kWaits))
        feedback.note("on this system, waiting time is recorded only with -p");
}

}  // namespace

engines::Request request_for(const Options& options) {
    engines::EnumSet<Feature> wanted_features{Feature::kKernelFrames};
    if (options.records_waits) wanted_features.add(Feature::kWaits);
    if (options.marks_switches) wanted_features.add(Feature::kSwitchMarkers);
    if (options.cpu_budget > 0) wanted_features.add(Feature::kRateChanges);
    return {
        .engine = options.engine,
        .scope = scope_of(options),
        .measure = measure_of(options),
        .wanted_features = wanted_features,
        .command = options.command,
        .pids = options.pids,
        .cgroup = options.cgroup,
        .rate = options.rate,
        .has_rate = options.has_rate,
        .event = options.event,
        .event_period = options.period,
        .heap_interval = options.heap_interval,
        .counts_mappings = options.counts_mappings,
        .stack_copy = options.stack_copy,
        .runtimes = options.runtimes,
        .providers = options.providers,
        .keeps_etl = options.keeps_etl,
        .create_beside_output =
            [&options](std::string_view ending) { return create_numbered(options.output, ending); },
        .rotation = options.rotation,
        .rotation_origin = options.rotation_origin,
        .cpu_budget = options.cpu_budget,
        .is_verbose = options.is_verbose};
}

Result<engines::Choice> choose_engine(const Options& options, engines::Launcher& launcher,
                                      Feedback& feedback) {
    for (uint32_t pid : options.pids) SONDE_TRY(debugger::check_observable(pid));
    engines::Request request = request_for(options);
    request.launcher = &launcher;
    engines::Choice choice = engines::choose_engine(engine_kinds(), request, feedback);
    if (!choice.engine) return explain_failure(choice, request, options);
    note_missing_features(*choice.kind, request, feedback);
    if (!choice.rejected.empty()) {
        feedback.note(format("using the {} engine.{}", choice.kind->name, list_rejections(choice)));
    } else if (options.is_verbose && request.is_automatic() && request.measure == Measure::kTime) {
        feedback.note(format("using the {} engine. It is the first choice, and works here",
                             choice.kind->name));
    }
    return choice;
}

std::vector<std::string_view> engines_for(Measure measure) {
    std::vector<std::string_view> names;
    for (const EngineKind& kind : engine_kinds()) {
        if (kind.abilities.measures.has(measure) && std::ranges::count(names, kind.name) == 0)
            names.push_back(kind.name);
    }
    return names;
}

bool can_read_runtime(std::string_view engine, const runtimes::RuntimeKind& runtime) {
    auto needed = runtime.has_plan ? engines::MemoryAccess::kPlan : engines::MemoryAccess::kLive;
    return std::ranges::any_of(engine_kinds(), [&](const EngineKind& kind) {
        return kind.name == engine && kind.abilities.memory >= needed;
    });
}

Result<> refuse_linux_options(Options& options) {
    options.runtimes.clear();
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

}  // namespace sonde::record
