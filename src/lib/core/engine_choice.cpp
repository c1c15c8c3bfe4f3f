#include "lib/core/engine_choice.hpp"

#include <algorithm>

#include "lib/core/engines.hpp"
#include "lib/core/host/host.hpp"

namespace sonde::lib {

engines::Request request_for(const Settings& settings, uint32_t pid, bool may_be_brief) {
    // Without CPU samples no engine is started, so the named one need not work.
    bool is_named = settings.engine != SONDE_ENGINE_AUTO && settings.samples_cpu;
    return {.engine = is_named ? kEngineNames[settings.engine] : std::string_view(),
            .scope = engines::Scope::kSelf,
            .measure = settings.samples_cpu ? engines::Measure::kTime : engines::Measure::kHeap,
            .pids = {pid},
            .may_be_brief = may_be_brief,
            .threads_register = host::is_interposed,
            .rate = settings.rate};
}

Result<engines::Choice> choose_engine(const Settings& settings, const engines::Request& request) {
    if (settings.engine != SONDE_ENGINE_AUTO &&
        std::ranges::count(engine_kinds(), settings.engine, number_of) == 0)
        return fail("on this system the library has no {} engine", kEngineNames[settings.engine]);
    SONDE_TRY(check_engines_usable());
    Feedback silent;
    engines::Choice choice = engines::choose_engine(engine_kinds(), request, silent);
    if (!choice.engine) return choice.rejected.back().refusal.error;
    return choice;
}

const char* reason_for(const engines::Choice& choice) {
    using enum engines::Obstacle;
    if (choice.rejected.empty()) return "";
    switch (choice.rejected.front().refusal.obstacle) {
        case kDenied: return "perf is denied";
        case kSeccomp: return "seccomp may forbid perf";
        case kOverBudget: return "perf would exceed its budget";
        case kHiddenThreads: return "perf cannot find the threads";
        case kShortProcess: return "a child may be too short for perf";
        case kShortThreads: return "threads are too short for perf";
        case kFastLabels: return "labels change too fast for perf";
        case kKernelExcluded: return "perf may not sample the kernel";
        case kDeepStacks: return "stacks are too deep for perf";
        case kManyMappings: return "mappings change too fast for perf";
        case kInterpreter: return "perf cannot see an interpreter's frames";
        case kStaticProgram:
        case kOther: break;
    }
    return "perf does not work here";
}

uint32_t number_of(const engines::EngineKind& kind) {
    return static_cast<uint32_t>(std::ranges::find(kEngineNames, kind.name) - kEngineNames.begin());
}

}  // namespace sonde::lib
