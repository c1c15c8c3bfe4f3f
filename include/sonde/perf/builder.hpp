#pragma once

#include <string_view>
#include <vector>

#include "sonde/perf/kernel.hpp"
#include "sonde/result.hpp"

namespace sonde::perf {

/// What a breakpoint fires on. The values are the kernel's HW_BREAKPOINT_*.
enum class Access : uint8_t { kRead = 1, kWrite = 2, kReadWrite = 3, kExecute = 4 };

/// Describes an event: a perf_event_attr, and what sysfs says beside it. As in perf_event_open(2),
/// it counts the kernel too unless told otherwise, which most users may not.
class Builder {
public:
    explicit Builder(const perf_event_attr& attributes) : attributes_(attributes) {}
    static Builder hardware(perf_hw_id event);
    static Builder software(perf_sw_ids event);
    static Builder cache(perf_hw_cache_id cache, perf_hw_cache_op_id operation,
                         perf_hw_cache_op_result_id result);
    static Builder raw(uint64_t config);
    /// `id` is the number in the tracepoint's folder in tracefs.
    static Builder tracepoint(uint64_t id);
    /// kExecute takes the size of a pointer, whatever `size` says.
    static Builder breakpoint(Access access, uint64_t address, uint64_t size = 1);

    /// By perf's name: "cache-misses:u", "L1-dcache-load-misses", "r01c2", "sched:sched_switch",
    /// "mem:0x1000/8:w", "cpu/event=0x3c,umask=1/k", or an event that a PMU lists in sysfs.
    static Result<Builder> named(std::string_view name, Kernel& kernel = Kernel::system());
    static constexpr size_t kLongestName = 4096;

    /// Leaves out the kernel and the hypervisor.
    Builder& user_only();
    /// Takes in the threads and processes that the target starts from now on.
    Builder& inherit();
    Builder& enable_on_exec();
    /// Keeps it on the hardware at all times, or makes reads fail.
    Builder& pinned();

    // The rest is for a Sampler.
    /// A sample for every so many events. Leave out PERF_SAMPLE_PERIOD: with it, the kernel samples
    /// every software event and tracepoint, whatever the period.
    Builder& period(uint64_t events);
    /// The kernel varies the period to give so many samples a second. It adds PERF_SAMPLE_PERIOD.
    Builder& frequency(uint64_t hertz);
    /// Adds PERF_SAMPLE_* fields.
    Builder& sample(uint64_t fields);
    Builder& sample_user_registers(uint64_t mask);
    /// A multiple of 8, below 64 KiB.
    Builder& sample_user_stack(uint32_t bytes);
    /// Adds records of mappings of code, of names, and of forks and exits.
    Builder& track_tasks();
    Builder& track_switches();
    /// Such as CLOCK_MONOTONIC.
    Builder& clock(int id);
    /// A blocked reader wakes after so many samples, not for every record.
    Builder& wake_after(uint32_t samples);

    /// For every other setting.
    perf_event_attr& attributes() noexcept { return attributes_; }
    const perf_event_attr& attributes() const noexcept { return attributes_; }
    /// As it was given, whatever has been set since; or else as perf would spell the event.
    std::string name() const;
    /// A count times `scale` is in `unit`, which is empty for a plain count.
    double scale() const noexcept { return scale_; }
    std::string unit() const { return is_clock() ? "ns" : unit_; }
    /// Whether it is cpu-clock or task-clock.
    bool is_clock() const noexcept;
    /// Whether it can only happen in the kernel, so that `user_only` would make it read zero.
    bool needs_kernel() const noexcept;
    /// The only CPUs that it opens on, if it is an event of a whole socket or of one kind of core.
    const std::vector<int>& cpus() const noexcept { return cpus_; }

private:
    friend class PmuEvent;
    static Builder of(uint32_t type, uint64_t config);

    perf_event_attr attributes_;
    std::string name_;
    double scale_ = 1;
    std::string unit_;
    std::vector<int> cpus_;
};

/// Splits a list of names at its commas, but not at those within "pmu/a=1,b=2/" or "{a,b}".
std::vector<std::string> split_names(std::string_view list);

}  // namespace sonde::perf
