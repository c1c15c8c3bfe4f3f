#pragma once

#include "decoders/perf/waits.hpp"
#include "sonde/perf/event.hpp"
#include "sonde/perf/record.hpp"
#include "unwind/arch.hpp"

namespace sonde::engines {

/// The first three arguments of a system call, as perf_event numbers the registers.
constexpr uint64_t kArgumentRegisters = unwind::kNativeCpu == journal::Cpu::kArm64 ? 0x7 : 0x38;

/// The ids of sched_switch and sched_waking.
struct SchedulerTracepoints {
    uint64_t switches = 0;
    uint64_t wake_ups = 0;

    /// Nothing if this user cannot use them, or their records are not laid out as expected.
    static std::optional<SchedulerTracepoints> find(perf::Kernel& kernel);
};

/// Passes on what the scheduler's samples say of waits.
class SchedulerRecords {
public:
    /// For the sample of a thread that is about to leave the CPU.
    tracking::WaitCause on_switch(const perf::Sample& sample);
    void on_wake_up(const perf::Sample& sample, tracking::Moment waker,
                    decoders::Waits& waits) const;
    void forget(uint32_t tid);

private:
    /// The records have the ids of the first pid namespace. These map them to ours, and back.
    HashMap<uint32_t, uint32_t> tids_;
    HashMap<uint32_t, uint32_t> kernel_ids_;
};

}  // namespace sonde::engines
