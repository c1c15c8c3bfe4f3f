#include "sonde/perf/builder.hpp"

namespace sonde::perf {

Builder Builder::of(uint32_t type, uint64_t config) {
    perf_event_attr attributes{};
    attributes.type = type;
    attributes.config = config;
    return Builder(attributes);
}

Builder Builder::hardware(perf_hw_id event) { return of(PERF_TYPE_HARDWARE, event); }
Builder Builder::software(perf_sw_ids event) { return of(PERF_TYPE_SOFTWARE, event); }
Builder Builder::raw(uint64_t config) { return of(PERF_TYPE_RAW, config); }
Builder Builder::tracepoint(uint64_t id) { return of(PERF_TYPE_TRACEPOINT, id); }

Builder Builder::cache(perf_hw_cache_id cache, perf_hw_cache_op_id operation,
                       perf_hw_cache_op_result_id result) {
    return of(PERF_TYPE_HW_CACHE,
              uint64_t{cache} | uint64_t{operation} << 8 | uint64_t{result} << 16);
}

Builder Builder::breakpoint(Access access, uint64_t address, uint64_t size) {
    Builder builder = of(PERF_TYPE_BREAKPOINT, 0);
    builder.attributes_.bp_type = static_cast<uint32_t>(access);
    builder.attributes_.bp_addr = address;
    builder.attributes_.bp_len = access == Access::kExecute ? sizeof(void*) : size;
    return builder;
}

Builder& Builder::user_only() {
    attributes_.exclude_user = false;
    attributes_.exclude_kernel = attributes_.exclude_hv = true;
    attributes_.exclude_callchain_kernel = true;
    return *this;
}

Builder& Builder::inherit() {
    attributes_.inherit = true;
    return *this;
}

Builder& Builder::enable_on_exec() {
    attributes_.enable_on_exec = true;
    return *this;
}

Builder& Builder::pinned() {
    attributes_.pinned = true;
    return *this;
}

Builder& Builder::period(uint64_t events) {
    attributes_.freq = false;
    attributes_.sample_period = events;
    return *this;
}

Builder& Builder::frequency(uint64_t hertz) {
    attributes_.freq = true;
    attributes_.sample_freq = hertz;
    return sample(PERF_SAMPLE_PERIOD);
}

Builder& Builder::sample(uint64_t fields) {
    attributes_.sample_type |= fields;
    return *this;
}

Builder& Builder::sample_user_registers(uint64_t mask) {
    attributes_.sample_regs_user = mask;
    return sample(PERF_SAMPLE_REGS_USER);
}

Builder& Builder::sample_user_stack(uint32_t bytes) {
    attributes_.sample_stack_user = bytes;
    return sample(PERF_SAMPLE_STACK_USER);
}

Builder& Builder::track_tasks() {
    attributes_.mmap = attributes_.mmap2 = attributes_.task = true;
    attributes_.comm = attributes_.comm_exec = attributes_.sample_id_all = true;
    return *this;
}

Builder& Builder::track_switches() {
    attributes_.context_switch = attributes_.sample_id_all = true;
    return *this;
}

Builder& Builder::clock(int id) {
    attributes_.use_clockid = true;
    attributes_.clockid = id;
    return *this;
}

Builder& Builder::wake_after(uint32_t samples) {
    attributes_.watermark = false;
    attributes_.wakeup_events = samples;
    return *this;
}

bool Builder::is_clock() const noexcept {
    return attributes_.type == PERF_TYPE_SOFTWARE &&
           (attributes_.config == PERF_COUNT_SW_CPU_CLOCK ||
            attributes_.config == PERF_COUNT_SW_TASK_CLOCK);
}

bool Builder::needs_kernel() const noexcept {
    // The tracepoints of system calls and of user code are reported as the user's.
    if (attributes_.type == PERF_TYPE_TRACEPOINT)
        return !name_.starts_with("syscalls:") && !name_.starts_with("probe_") &&
               !name_.starts_with("sdt_");
    uint64_t config = attributes_.config;
    return attributes_.type == PERF_TYPE_SOFTWARE &&
           (config == PERF_COUNT_SW_CONTEXT_SWITCHES || config == PERF_COUNT_SW_CPU_MIGRATIONS ||
            config == PERF_COUNT_SW_CGROUP_SWITCHES);
}

}  // namespace sonde::perf
