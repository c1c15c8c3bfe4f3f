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

uint32_t own_cpu() noexcept {
    // sched_getcpu makes a system call only where there is neither rseq nor a vDSO.
    return may_call(SYS_getcpu) ? static_cast<uint32_t>(std::max(::sched_getcpu(), 0)) : 0;
}

bool send_sample(const ucontext_t& context, Nanoseconds weight) noexcept {
    SampleRecord sample{{in_process::read_registers(context)}, weight, own_cpu()};
    if (!channel.invitation.is_nested && channel.shared->parks(channel.pid))
        return park(sample.stack.registers, weight);
    return send_stack(sample.stack, false, context.uc_stack) &&
           send_with_labels(sample.kKind, &sample, sizeof sample);
}

[[gnu::hot]] void take_sample(const ucontext_t& context, Nanoseconds weight,
                              bool was_blocked) noexcept {
    if (!is_recording()) return in_process::stop_timers();
    report_missed_time();
    if (!in_process::samples_kernel_time() && !has_told_of_user_time)
        has_told_of_user_time = send(UnsampledRecord{UnsampledRecord::kUserTimeOnly});
    if (program_has_paused) {
        send(UnsampledRecord{UnsampledRecord::kPaused, weight});
    } else if (was_blocked ? !send(UnsampledRecord{UnsampledRecord::kBlocked, weight})
                           : !send_sample(context, weight)) {
        missed_time += weight;
    }
    // The recorder lowers the rate to keep within its budget.
    Nanoseconds wanted = channel.shared->interval.load(std::memory_order_relaxed);
    if (wanted != armed_interval && wanted >= in_process::tick() && may_call(SYS_timer_create) &&
        may_call(SYS_timer_settime) && armed_interval.exchange(wanted) != wanted)
        in_process::start_timers(wanted, take_sample);
}

}  // namespace

bool start_sampling() noexcept {
    Nanoseconds interval = channel.shared->interval;
    bool has_started = interval != 0 && may_call(SYS_timer_create) && may_call(SYS_timer_settime) &&
                       in_process::register_thread() &&
                       in_process::start_timers(interval, take_sample);
    armed_interval = has_started ? interval : 0;
    return has_started;
}

bool is_sampling() noexcept { return armed_interval != 0; }

void set_paused(bool is_paused) noexcept { program_has_paused = is_paused; }

void report_missed_time() noexcept {
    if (missed_time != 0 && send(UnsampledRecord{UnsampledRecord::kNoSpace, missed_time}))
        missed_time = 0;
}

void reset_sampling_after_fork() noexcept {
    in_process::reset_after_fork();
    has_told_of_user_time = false;
    missed_time = 0;
}

}  // namespace sonde::stub
