#include "app/record/engine_choice.hpp"
#include "app/record/engines.hpp"
#include "engines/etw/engine.hpp"
#include "engines/etw/providers.hpp"
#include "engines/preload/engine.hpp"
#include "engines/suspend/external/engine.hpp"

namespace sonde::record {
namespace {

using engines::EngineKind;
using engines::Feature;
using engines::Intrusion;
using engines::Measure;
using engines::MemoryAccess;
using engines::Scope;

constexpr std::array kEngineKinds{
    EngineKind{"etw",
               {.scopes = {Scope::kCommand, Scope::kProcesses, Scope::kSystem},
                .measures = {Measure::kTime},
                .memory = MemoryAccess::kNone,
                .intrusion = Intrusion::kNone,
                .features = {Feature::kKernelFrames, Feature::kWaits, Feature::kSwitchMarkers}},
               engines::etw::EtwEngine::open},
    EngineKind{"suspend",
               {.scopes = {Scope::kCommand, Scope::kProcesses},
                .measures = {Measure::kTime},
                .memory = MemoryAccess::kLive,
                .intrusion = Intrusion::kStops,
                .features = {Feature::kWaits, Feature::kRateChanges}},
               engines::suspend::ExternalSuspendEngine::open},
    // The heap is sampled from inside, and the same library then samples the CPU.
    EngineKind{"suspend",
               {.scopes = {Scope::kCommand},
                .measures = {Measure::kTimeAndHeap, Measure::kHeap},
                .memory = MemoryAccess::kLive,
                .intrusion = Intrusion::kStops},
               engines::preload::PreloadEngine::open},
};

}  // namespace

std::span<const engines::EngineKind> engine_kinds() { return kEngineKinds; }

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
    if ((!options.engine.empty() && options.engine != "etw") || options.heap_interval != 0)
        return misuse(fail("--provider and --keep-etl need the etw engine"));
    if (options.keeps_etl && options.rotation != 0)
        return misuse(fail("give --keep-etl or --rotate, not both"));
    options.engine = "etw";
    return {};
}

Result<std::unique_ptr<debugger::Debugger>> create_harmless_debugger() {
    return debugger::Debugger::create();
}

}  // namespace sonde::record
