// Reports the context switches of the targets' threads, in one record where perf writes two.
#pragma once

#include "plans.h"
#include "targets.h"

/// The arguments of the tracepoint sched_switch.
typedef struct {
    __u64 is_preempted;
    const struct task_struct* previous;
    const struct task_struct* next;
} Switch;

/// `pid` is that of the thread that leaves the CPU, if that is a target; otherwise 0.
static __always_inline void report_switch(const Switch* change, __u32 pid, __u64 now,
                                          Shared* shared) {
    SwitchRecord record = {.head = {.time = now, .pid = pid, .flags = kOfSwitch},
                           .next_pid = target_pid(change->next, shared)};
    record.head.cpu = bpf_get_smp_processor_id();
    if (pid != 0) {
        record.head.tid = visible_id(change->previous, shared);
        if (change->is_preempted || change->previous->__state == 0)
            record.head.flags |= kIsPreempted;
    }
    if (record.next_pid != 0) record.next_tid = visible_id(change->next, shared);
    if (bpf_ringbuf_output(&ring, &record, sizeof record, BPF_RB_NO_WAKEUP) != 0)
        __sync_fetch_and_add(&shared->lost_switches, 1);
}
