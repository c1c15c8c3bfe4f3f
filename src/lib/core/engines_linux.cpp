#include "engines/perf/in_process_engine.hpp"
#include "engines/signal/engine.hpp"
#include "in_process/signals/timers.hpp"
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
    EngineKind{"perf",
               {.scopes = {Scope::kSelf},
                .measures = {Measure::kTime},
                .memory = MemoryAccess::kStackCopy,
                .intrusion = Intrusion::kNone,
                .features = {Feature::kRateChanges},
                .starts_slowly = true},
               engines::InProcessPerfEngine::open},
    EngineKind{"signal",
               {.scopes = {Scope::kSelf},
                .measures = {Measure::kTime, Measure::kHeap},
                .memory = MemoryAccess::kLive,
                .intrusion = Intrusion::kSignals,
                .features = {Feature::kRateChanges}},
               engines::signal::SignalEngine::open},
};

}  // namespace

std::span<const engines::EngineKind> engine_kinds() { return kEngineKinds; }

Result<> check_engines_usable() {
    return file_size("/proc/self") ? Result<>()
                                   : fail("it needs /proc, to find threads and libraries");
}

void reset_engines_after_fork() noexcept { engines::signal::SignalEngine::reset_after_fork(); }

bool register_thread() noexcept { return in_process::register_thread(); }

}  // namespace sonde::lib
