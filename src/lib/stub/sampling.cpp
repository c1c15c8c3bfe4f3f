#include "lib/stub/sampling.hpp"

#include <sched.h>
#include <sys/syscall.h>

#include "in_process/signals/timers.hpp"
#include "in_process/walking/context.hpp"
#include "lib/stub/parking.hpp"
#include "lib/stub/stacks.hpp"

namespace sonde::stub {
namespace {

/// What the timers are set to.
constinit std::atomic<Nanoseconds> armed_interval = 0;
constinit std::atomic<bool> program_has_paused = false;
constinit std::atomic<bool> has_told_of_user_time = false;
SONDE_THREAD_LOCAL Nanoseconds missed_time = 0;
SONDE_THREAD_LOCAL Nanoseconds last_user_time = 0;
SONDE_THREAD_LOCAL Nanoseconds unparked_kernel_time = 0;
constexpr uint8_t kSamplesPerClock = 16;
SONDE_THREAD_LOCAL uint8_t samples_sent = 0;

uint32_t own_cpu() noexcept {
    // sched_getcpu makes a system call only where there is neither rseq nor a vDSO.
    return may_call(SYS_getcpu) ? static_cast<uint32_t>(std::max(::sched_getcpu(), 0)) : 0;
}

bool parks() noexcept {
    return !channel.invitation.is_nested && channel.shared->parks(channel.pid);
}

/// Whether perf has no use for this process's timers, since its thread ids are not those that perf
/// reports.
bool is_left_to_perf() noexcept { return assists_perf() && channel.invitation.is_nested != 0; }

/// Whether the timer engine samples the process in user mode, and needs only its time in the
/// kernel.
bool assists_timer_engine() noexcept { return assists_perf() && parks(); }

Nanoseconds wanted_interval() noexcept {
    // The recorder lowers the rate to keep within its budget.
    Nanoseconds interval = channel.shared->interval.load(std::memory_order_relaxed);
    return assists_timer_engine() ? in_process::tick() : interval;
}

/// The part of a signal's `weight` that is not ticks in user mode. Call it for each signal.
Nanoseconds take_kernel_time(Nanoseconds weight) noexcept {
    Nanoseconds tick = in_process::tick();
    if (!assists_perf() || armed_interval != tick || !in_process::samples_kernel_time())
        return SampleRecord::kUnknown;
    Nanoseconds total = thread_user_time();
    // The kernel takes stolen time out of a tick.
    Nanoseconds ticks = (total - std::exchange(last_user_time, total) + tick / 2) / tick;
    return std::clamp<Nanoseconds>(weight - ticks * tick, 0, weight);
}

/// Parks once for each interval that the thread spends in the kernel.
void park_for_kernel_time(const ucontext_t& context, Nanoseconds in_kernel) noexcept {
    if (in_kernel <= 0) return;
    unparked_kernel_time += in_kernel;
    if (unparked_kernel_time + in_process::tick() / 2 >= channel.shared->interval)
        park(in_process::read_registers(context), std::exchange(unparked_kernel_time, 0));
}

bool send_sample(const ucontext_t& context, Nanoseconds weight, Nanoseconds in_kernel) noexcept {
    SampleRecord sample{{in_process::read_registers(context)}, weight, own_cpu(), in_kernel};
    if (parks()) return park(sample.stack.registers, weight);
    if (!assists_perf() && ++samples_sent % kSamplesPerClock == 0)
        sample.thread_cpu = thread_cpu_time();
    return send_stack(sample.stack, false, context.uc_stack) &&
           send_with_labels(sample.kKind, &sample, sizeof sample);
}

[[gnu::hot]] void take_sample(const ucontext_t& context, Nanoseconds weight,
                              bool was_blocked) noexcept {
    if (!is_recording() || is_left_to_perf()) return in_process::stop_timers();
    Nanoseconds in_kernel = take_kernel_time(weight);
    report_missed_time();
    if (!in_process::samples_kernel_time() && !has_told_of_user_time)
        has_told_of_user_time = send(UnsampledRecord{UnsampledRecord::kUserTimeOnly});
    if (assists_timer_engine()) {
        if (!was_blocked) park_for_kernel_time(context, in_kernel);
    } else if (program_has_paused) {
        send(UnsampledRecord{UnsampledRecord::kPaused, weight});
    } else if (was_blocked ? !send(UnsampledRecord{UnsampledRecord::kBlocked, weight})
                           : !send_sample(context, weight, in_kernel)) {
        missed_time += weight;
    }
    Nanoseconds wanted = wanted_interval();
    if (wanted != armed_interval && wanted >= in_process::tick() && may_call(SYS_timer_create) &&
        may_call(SYS_timer_settime) && armed_interval.exchange(wanted) != wanted)
        in_process::start_timers(wanted, take_sample);
}

}  // namespace

bool start_sampling() noexcept {
    Nanoseconds interval = wanted_interval();
    // The clock runs on through an exec.
    if (assists_perf()) last_user_time = thread_user_time();
    bool has_started = interval != 0 && !is_left_to_perf() && may_call(SYS_timer_create) &&
                       may_call(SYS_timer_settime) && in_process::register_thread() &&
                       in_process::start_timers(interval, take_sample);
    armed_interval = has_started ? interval : 0;
    return has_started;
}

bool is_sampling() noexcept { return armed_interval != 0; }

bool set_paused(bool is_paused) noexcept {
    if (!is_recording() || assists_perf()) return false;
    program_has_paused = is_paused;
    return true;
}

void report_missed_time() noexcept {
    if (missed_time != 0 && send(UnsampledRecord{UnsampledRecord::kNoSpace, missed_time}))
        missed_time = 0;
}

void reset_sampling_after_fork() noexcept {
    in_process::reset_after_fork();
    has_told_of_user_time = false;
    missed_time = unparked_kernel_time = 0;
}

}  // namespace sonde::stub
