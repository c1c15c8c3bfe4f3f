#include "app/record/engine_choice.hpp"
#include "app/record/engines.hpp"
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
    // A command is sampled from inside, which needs no permission.
    EngineKind{"suspend",
               {.scopes = {Scope::kCommand},
                .measures = {Measure::kTime, Measure::kTimeAndHeap, Measure::kHeap},
                .memory = MemoryAccess::kLive,
                .intrusion = Intrusion::kStops},
               engines::preload::PreloadEngine::open},
    EngineKind{"suspend",
               {.scopes = {Scope::kProcesses},
                .measures = {Measure::kTime},
                .memory = MemoryAccess::kLive,
                .intrusion = Intrusion::kStops,
                .features = {Feature::kWaits, Feature::kRateChanges}},
               engines::suspend::ExternalSuspendEngine::open},
};

}  // namespace

std::span<const engines::EngineKind> engine_kinds() { return kEngineKinds; }

Result<> check_options(Options& options) {
    SONDE_TRY(refuse_linux_options(options));
    return refuse_windows_options(options);
}

Result<std::unique_ptr<debugger::Debugger>> create_harmless_debugger() {
    return debugger::Debugger::create();
}

}  // namespace sonde::record
