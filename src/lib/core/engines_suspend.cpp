#include "engines/suspend/in_process_engine.hpp"
#include "lib/core/engines.hpp"

namespace sonde::lib {
namespace {

using engines::EngineKind;
using engines::Feature;
using engines::Intrusion;
using engines::Measure;
using engines::MemoryAccess;
using engines::Scope;

constexpr std::array kEngineKinds{
    EngineKind{"suspend",
               {.scopes = {Scope::kSelf},
                .measures = {Measure::kTime, Measure::kHeap},
                .memory = MemoryAccess::kLive,
                .intrusion = Intrusion::kStops,
                .features = {Feature::kRateChanges}},
               engines::suspend::InProcessSuspendEngine::open},
};

}  // namespace

std::span<const engines::EngineKind> engine_kinds() { return kEngineKinds; }

Result<> check_engines_usable() { return {}; }

void reset_engines_after_fork() noexcept {}

// The engine finds threads by itself, and runs nothing on them.
bool register_thread() noexcept { return true; }

}  // namespace sonde::lib
