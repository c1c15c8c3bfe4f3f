#include "app/record/engine_choice.hpp"
#include "app/record/engines.hpp"
#include "engines/bpf/engine.hpp"
#include "engines/perf/external/engine.hpp"
#include "engines/perf/external/event_choice.hpp"
#include "engines/stub/external/engine.hpp"
#include "engines/suspend/external/engine.hpp"
#include "engines/timer/debugger.hpp"
#include "engines/timer/external/engine.hpp"
#include "os/cgroup/cgroup.hpp"

namespace sonde::record {
namespace {

using engines::EngineKind;
using engines::Feature;
using engines::Intrusion;
using engines::Measure;
using engines::MemoryAccess;
using engines::Scope;

constexpr std::array kEngineKinds{
    EngineKind{"bpf",
               {.scopes = {Scope::kCommand, Scope::kProcesses, Scope::kCgroup, Scope::kSystem},
                .measures = {Measure::kTime},
                .memory = MemoryAccess::kPlan,
                .intrusion = Intrusion::kNone,
                .features = {Feature::kKernelFrames, Feature::kWaits, Feature::kSwitchMarkers,
                             Feature::kRateChanges}},
               engines::bpf::open_engine},
    EngineKind{"perf",
               {.scopes = {Scope::kCommand, Scope::kProcesses, Scope::kCgroup, Scope::kSystem},
                .measures = {Measure::kTime, Measure::kEvents},
                .memory = MemoryAccess::kStackCopy,
                .intrusion = Intrusion::kNone,
                .features = {Feature::kKernelFrames, Feature::kWaits, Feature::kSwitchMarkers,
                             Feature::kRateChanges}},
               engines::ExternalPerfEngine::open},
    EngineKind{"signal",
               {.scopes = {Scope::kCommand},
                .measures = {Measure::kTime, Measure::kTimeAndHeap, Measure::kHeap},
                .memory = MemoryAccess::kLive,
                .intrusion = Intrusion::kSignals,
                .features = {Feature::kWaits, Feature::kRateChanges}},
               engines::stub::ExternalStubEngine::open},
    EngineKind{"timer",
               {.scopes = {Scope::kCommand, Scope::kProcesses, Scope::kCgroup},
                .measures = {Measure::kTime},
                .memory = MemoryAccess::kLive,
                .intrusion = Intrusion::kStops,
                .features = {Feature::kWaits, Feature::kRateChanges}},
               engines::timer::open_engine},
    // On Linux, a stop from outside can end a system call early.
    EngineKind{"suspend",
               {.scopes = {Scope::kCommand, Scope::kProcesses, Scope::kCgroup},
                .measures = {Measure::kTime},
                .memory = MemoryAccess::kLive,
                .intrusion = Intrusion::kHarmful,
                .features = {Feature::kWaits, Feature::kRateChanges}},
               engines::suspend::ExternalSuspendEngine::open},
};

}  // namespace

std::span<const engines::EngineKind> engine_kinds() { return kEngineKinds; }

Result<> check_options(Options& options) {
    SONDE_TRY(refuse_windows_options(options));
    if (!options.event.empty()) SONDE_TRY(engines::choose_event(request_for(options)));
    if (!options.cgroup.empty()) SONDE_TRY(os::open_cgroup(options.cgroup));
    return {};
}

Result<std::unique_ptr<debugger::Debugger>> create_harmless_debugger() {
    SONDE_ASSIGN(auto debugger,
                 engines::timer::TimerDebugger::create(engines::timer::can_open_perf_events()));
    return std::unique_ptr<debugger::Debugger>(std::move(debugger));
}

}  // namespace sonde::record
