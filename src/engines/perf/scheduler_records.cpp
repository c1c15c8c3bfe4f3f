#include "engines/perf/scheduler_records.hpp"

#include "decoders/perf/registers.hpp"
#include "sonde/perf/builder.hpp"

namespace sonde::engines {
namespace {

/// The start of the records of both tracepoints.
struct TracepointRecord {
    enum Flag : uint8_t { kInHardInterrupt = 0x8, kInSoftInterrupt = 0x10 };

    uint16_t type;
    uint8_t flags;
    uint8_t preemption_count;
    uint32_t current;
    std::array<char, 16> name;
    /// For a wake-up, the woken thread.
    uint32_t subject;
};

std::optional<TracepointRecord> record_of(const perf::Sample& sample) {
    if (sample.raw.size() < sizeof(TracepointRecord)) return std::nullopt;
    return sample.raw.load<TracepointRecord>(0);
}

tracking::SystemCall arguments_of(const perf::Sample& sample) {
    constexpr auto kArguments = unwind::kNativeCpu == journal::Cpu::kArm64
                                    ? std::array<uint8_t, 3>{0, 1, 2}
                                    : std::array<uint8_t, 3>{5, 4, 1};
    tracking::SystemCall call;
    if (sample.user_registers.abi != PERF_SAMPLE_REGS_ABI_64) return call;
    unwind::Registers registers =
        decoders::read_registers(unwind::NativeArch{}, sample.user_registers);
    for (size_t i = 0; i < kArguments.size(); i++)
        call.arguments[i] = registers.get(kArguments[i]).value_or(0);
    return call;
}

}  // namespace

std::optional<SchedulerTracepoints> SchedulerTracepoints::find(perf::Kernel& kernel) {
    auto switches = perf::Builder::named("sched:sched_switch", kernel);
    auto wake_ups = perf::Builder::named("sched:sched_waking", kernel);
    if (!switches || !wake_ups) return std::nullopt;
    // Some distributions' kernels have another field before it.
    auto layout = read_system_file("/sys/kernel/tracing/events/sched/sched_waking/format");
    if (!layout || layout->find(format(" pid;\toffset:{};", offsetof(TracepointRecord, subject))) ==
                       std::string::npos)
        return std::nullopt;
    return SchedulerTracepoints{switches->attributes().config, wake_ups->attributes().config};
}

tracking::WaitCause SchedulerRecords::on_switch(const perf::Sample& sample) {
    if (auto record = record_of(sample)) {
        tids_[record->current] = sample.tid;
        kernel_ids_[sample.tid] = record->current;
    }
    return tracking::cause_if_futex(arguments_of(sample));
}

void SchedulerRecords::on_wake_up(const perf::Sample& sample, tracking::Moment waker,
                                  decoders::Waits& waits) const {
    using enum decoders::WakeUp::Waker;
    auto record = record_of(sample);
    auto woken = record ? tids_.find(record->subject) : tids_.end();
    if (woken == tids_.end()) return;
    bool is_program = sample.user_registers.abi != PERF_SAMPLE_REGS_ABI_NONE;
    // A soft interrupt may serve a device, or a packet that this thread is sending to its own host.
    auto who = !is_program || (record->flags & TracepointRecord::kInHardInterrupt) != 0 ? kNobody
               : (record->flags & TracepointRecord::kInSoftInterrupt) != 0              ? kUnknown
                                                                                        : kThread;
    waits.on_wake_up(woken->second, waker.time,
                     {.waker = who,
                      .pid = waker.pid,
                      .tid = waker.tid,
                      .argument = arguments_of(sample).arguments[0]});
}

void SchedulerRecords::forget(uint32_t tid) {
    if (auto known = kernel_ids_.find(tid); known != kernel_ids_.end()) {
        tids_.erase(known->second);
        kernel_ids_.erase(known);
    }
}

}  // namespace sonde::engines
