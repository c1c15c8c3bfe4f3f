#pragma once

#include <cstdint>

namespace sonde::journal {

/// What took the samples. The values are stored in journals, in pprof and in Firefox files.
enum class EngineId : uint8_t {
    kUnknown = 0,
    kPerf = 1,
    kSignal = 2,
    kTimer = 3,
    kSuspend = 4,
    kEtw = 5,
    kPerfRecord = 6,  // Linux's `perf record`, whose perf.data was imported
    kBpf = 7,
};

/// How a recording was sampled. Reports choose their explanations and remedies by it.
struct Method {
    EngineId engine = EngineId::kUnknown;
    /// A sample was taken every so many events, and not at a rate.
    bool has_fixed_period = false;
    /// The user asked for samples in user mode only, or in the kernel only.
    bool samples_one_mode = false;

    bool operator==(const Method&) const = default;
};

/// The method that stands for a recording which has used both. A recording leaves perf only where
/// perf cannot do the job, so the other engine is the one to explain.
constexpr Method prevailing(Method earlier, Method later) {
    bool gives_way = earlier.engine == EngineId::kUnknown ||
                     (earlier.engine == EngineId::kPerf && later.engine != EngineId::kUnknown &&
                      later.engine != EngineId::kPerf);
    return gives_way ? later : earlier;
}

}  // namespace sonde::journal
