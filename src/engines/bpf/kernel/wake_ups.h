// Reports who ends the waits of the targets' threads.
#pragma once

#include "plans.h"
#include "targets.h"

#ifdef SONDE_TARGET_x86_64
enum { kFutexCall = 202 };
#else
enum { kFutexCall = 98 };
#endif

/// The packet that a CPU is delivering from its own host.
typedef struct {
    __u64 time;
    __u64 sender;
} LocalPacket;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, LocalPacket);
} local_packets SEC(".maps");

/// The threads that have left a CPU within the recorded cgroup, by `key_of`.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1);  // The recorder raises it for a cgroup.
    __type(key, __u64);
    __type(value, __u8);
} cgroup_threads SEC(".maps");

/// It differs for the next thread that gets the same id.
static __always_inline __u64 key_of(const struct task_struct* task) {
    return mix(task->start_time, task->pid);
}

static __always_inline void note_cgroup_thread(const struct task_struct* task) {
    __u64 key = key_of(task);
    __u8 nothing = 0;
    if (!bpf_map_lookup_elem(&cgroup_threads, &key))
        bpf_map_update_elem(&cgroup_threads, &key, &nothing, BPF_ANY);
}

/// As `target_pid`, for a tracepoint.
static __always_inline __u32 recorded_pid(const struct task_struct* task, Shared* shared) {
    __u64 key = shared->is_of_cgroup ? key_of(task) : 0;
    if (shared->is_of_cgroup && !bpf_map_lookup_elem(&cgroup_threads, &key)) return 0;
    return target_pid(task, shared);
}

static __always_inline LocalPacket* find_local_packet(void) {
    __u32 only = 0;
    return bpf_map_lookup_elem(&local_packets, &only);
}

static __always_inline void note_packet(const struct sk_buff* packet) {
    const unsigned kLoopback = 0x8;
    LocalPacket* last = find_local_packet();
    if (!last) return;
    last->sender = packet->dev->flags & kLoopback ? bpf_get_current_pid_tgid() : 0;
    if (last->sender != 0) last->time = bpf_ktime_get_ns();
}

/// The verifier allows no arithmetic between pointers.
static __always_inline __u64 as_number(const void* pointer) {
    __u64 number;
    bpf_probe_read_kernel(&number, sizeof number, &pointer);
    return number;
}

/// Whether the current thread does the waking itself, and not an interrupt that has come upon it.
/// `place` is an address on the stack that is in use.
static __always_inline bool is_woken_by(struct task_struct* current, __u64 place, __u64 now) {
    // A packet to the same host is delivered in a soft interrupt, within its sender's call.
    const __u64 kLongestDelivery = 50000;
    if (current->flags & kKernelOnlyThread) return false;
    __u64 registers = as_number((const void*)bpf_task_pt_regs(current));
    __s32 call = -1;
    bpf_probe_read_kernel(&call, sizeof call, (const __u64*)registers + kCallNumber);
    // An interrupt in user mode may run on the thread's own stack.
    if (call < 0 && !(current->flags & kExitingThread)) return false;
    __u64 stack = (__u64)BPF_CORE_READ(current, stack);
    if (place - stack < registers - stack) return true;
    const LocalPacket* packet = find_local_packet();
    return packet && packet->sender == bpf_get_current_pid_tgid() &&
           now - packet->time < kLongestDelivery;
}

static __always_inline void report_wake_up(struct task_struct* woken, __u64 place, Shared* shared) {
    const unsigned kGroupIsExiting = 0x4;
    __u32 pid = recorded_pid(woken, shared);
    // Most of the ring is kept for the samples.
    if (pid == 0 || (woken->flags & kKernelOnlyThread) ||
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > shared->ring_size - shared->ring_size / 4)
        return;
    WakeUpRecord record = {.head = {.time = bpf_ktime_get_ns(),
                                    .pid = pid,
                                    .tid = visible_id(woken, shared),
                                    .flags = kOfWakeUp}};
    __u64 argument_and_call[2] = {};
    bpf_probe_read_kernel(argument_and_call, sizeof argument_and_call,
                          (const __u64*)bpf_task_pt_regs(woken) + kFirstArgument);
    if ((__s32)argument_and_call[1] == kFutexCall) record.futex = argument_and_call[0];
    struct task_struct* current = bpf_get_current_task_btf();
    __u64 pending = woken->pending.signal.sig[0] | woken->signal->shared_pending.signal.sig[0];
    record.is_by_signal = (pending & ~woken->blocked.sig[0]) != 0;
    record.is_by_program = !record.is_by_signal && !(woken->signal->flags & kGroupIsExiting) &&
                           is_woken_by(current, place, record.head.time);
    if (record.is_by_program) record.waker_pid = recorded_pid(current, shared);
    if (record.waker_pid != 0) record.waker_tid = visible_id(current, shared);
    bpf_ringbuf_output(&ring, &record, sizeof record, BPF_RB_NO_WAKEUP);
}
