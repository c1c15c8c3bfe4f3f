// The BPF programs. They copy a thread's registers and the used part of its stack into a ring, and
// leave the unwinding to the recorder.
#include "plans.h"
#include "stack_ranges.h"
#include "switches.h"
#include "targets.h"
#include "wake_ups.h"

// The kernel lets only programs under a licence that is compatible with the GPL read user memory.
char licence[] SEC("license") = "Dual MIT/GPL";

// The programs that use it run with interrupts off, and so never two at once on a CPU.
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, Draft);
} drafts SEC(".maps");

enum {
    /// Reading an absent page causes a fault, which takes about as long as copying this much.
    kBytesPerFault = 16 << 10,
    /// And a step of a plan as long as copying this much.
    kBytesPerStep = 128,
    /// This bounds the time for which one sample holds up other interrupts.
    kMaxAbsentPages = 1024,
    /// Any context switch may copy this much.
    kSmallCopy = 64 << 10,
};

typedef struct {
    struct bpf_dynptr record;
    Draft* draft;
} Copying;

/// Copies up to `limit` bytes to the end of the record. Returns their number, or 0 if it cannot.
static __always_inline __u64 copy_part(Copying* copying, const Range* range, __u32 limit) {
    __u64 size = smaller(range->end, (range->start & ~(kBlockSize - 1ULL)) + limit) - range->start;
    void* place = bpf_dynptr_data(&copying->record, copying->draft->record_offset, limit);
    barrier_var(size);
    if (!place || size > limit) return 0;
    if (bpf_probe_read_user(place, size, (const void*)range->start) == 0) return size;
    copying->draft->has_faulted = true;
    return 0;
}

/// Copies the next part of a range. An absent page is left out.
static long copy_next(__u32 index, Copying* copying) {
    Draft* draft = copying->draft;
    Sample* sample = &draft->sample;
    Range* range = &draft->ranges[draft->range_index % kMaxRanges];
    // Long copies are faster, but a fault spoils all of one. The record may also be too short.
    __u64 size = 0;
    if (!draft->has_faulted) size = copy_part(copying, range, 16 * kBlockSize);
    if (size == 0 && !draft->has_faulted) size = copy_part(copying, range, 4 * kBlockSize);
    if (size == 0) size = copy_part(copying, range, kBlockSize);
    if (size != 0) {
        Stretch* last = &sample->stretches[(sample->stretch_count - 1) % kMaxStretches];
        if (sample->stretch_count != 0 && last->address + last->size == range->start) {
            last->size += size;
        } else if (sample->stretch_count < kMaxStretches) {
            sample->stretches[sample->stretch_count++ % kMaxStretches] =
                (Stretch){range->start, draft->record_offset, size};
        } else {
            return 1;
        }
        draft->record_offset += size;
    } else if (++draft->absent_pages == kMaxAbsentPages) {
        return 1;
    } else {
        size = smaller(range->end, (range->start | (kBlockSize - 1)) + 1) - range->start;
        note_absent_page(draft, (Range){range->start, range->start + size});
    }
    range->start += size;
    return range->start == range->end && ++draft->range_index == draft->range_count;
}

static __always_inline bool is_32_bit(const __u64* registers) {
#ifdef SONDE_TARGET_x86_64
    const __u16 kCodeOf32Bits = 0x23;
    return (__u16)registers[kCodeSegment] == kCodeOf32Bits;
#else
    const __u64 kMode32Bits = 0x10;
    return (registers[kProcessorState] & kMode32Bits) != 0;
#endif
}

static __always_inline void add_user_part(Draft* draft, struct task_struct* task) {
    Sample* sample = &draft->sample;
    if ((task->flags & kKernelOnlyThread) != 0 || !task->mm) return;
    bpf_probe_read_kernel(sample->registers, sizeof sample->registers,
                          (const void*)bpf_task_pt_regs(task));
    sample->head.flags |= kHasUserPart;
    if (is_32_bit(sample->registers)) {
        sample->head.flags |= kIs32Bit;
    } else {
        find_stack_ranges(draft, task);
    }
}

/// Whether to take a sample of this cost. Costly ones are taken less often and weigh more, which
/// keeps both the shares and the program's speed.
static __always_inline bool is_chosen(Draft* draft, const Shared* shared) {
    SampleHead* head = &draft->sample.head;
    __u64 cost = draft->total_size;
    if (draft->last_tid == head->tid)
        cost += draft->absent_pages * kBytesPerFault + draft->plan_steps * kBytesPerStep;
    head->weight = cost / shared->copy_budget + 1;
    return head->weight == 1 || bpf_get_prandom_u32() % head->weight == 0;
}

/// Whether the recorder should look at this process soon, while its files and its entry in /proc
/// still exist.
static __always_inline bool runs_new_code(const struct task_struct* task, Shared* shared) {
    const __u64 kMultiplier = 0x9e3779b97f4a7c15;
    if (!shared->announces_code || !task->mm) return false;
    const struct inode* program = task->mm->exe_file->f_inode;
    __u64 hash = (__u64)BPF_CORE_READ(task, cgroups) * kMultiplier;
    hash = (hash + task->mm->exec_vm) * kMultiplier;
    hash = (hash + program->i_ino) * kMultiplier;
    hash = (hash + program->i_generation) * kMultiplier;
    hash = (hash + program->i_size) * kMultiplier >> 32;
    barrier_var(hash);
    __u32* seen = &shared->seen_code[hash % kSeenCodeSize];
    if (*seen == hash) return false;
    *seen = hash;
    return true;
}

static __always_inline void report_no_room(SampleHead* head, Shared* shared) {
    if (head->flags & kOfWait) return;
    head->flags |= kNoRoom;
    if (bpf_ringbuf_output(&ring, head, sizeof *head, BPF_RB_NO_WAKEUP) != 0)
        __sync_fetch_and_add(&shared->lost, head->weight);
}

static __always_inline void write_sample(void* context, Draft* draft, Shared* shared) {
    Sample* sample = &draft->sample;
    const __u64 kKernelFramesSize = kMaxKernelFrames * sizeof(__u64);
    bool is_of_wait = sample->head.flags & kOfWait;
    bool is_in_kernel = sample->head.flags & (kInKernel | kOfWait);
    draft->record_offset = sizeof *sample + (is_in_kernel ? kKernelFramesSize : 0);
    // The verifier wants room for a whole block wherever a copy begins.
    __u64 size = draft->record_offset + draft->total_size + kBlockSize;
    __u64 filled = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) + size;
    // Waits leave room for samples, and samples for the heads of those that do not fit.
    if (filled > shared->ring_size - shared->ring_size / (is_of_wait ? 2 : 16))
        return report_no_room(&sample->head, shared);

    sample->plan_id = 0;
    draft->plan_steps = draft->range_count != 0 ? run_plan(sample, shared) : 0;
    Copying copying = {.draft = draft};
    if (bpf_ringbuf_reserve_dynptr(&ring, size, 0, &copying.record) != 0) {
        // The recorder will not see what the plan has copied.
        shared->plan_epoch++;
        bpf_ringbuf_discard_dynptr(&copying.record, BPF_RB_NO_WAKEUP);
        return report_no_room(&sample->head, shared);
    }
    void* frames = bpf_dynptr_data(&copying.record, sizeof *sample, kKernelFramesSize);
    long length = frames && is_in_kernel ? bpf_get_stack(context, frames, kKernelFramesSize, 0) : 0;
    sample->kernel_frame_count = length > 0 ? length / sizeof(__u64) : 0;
    draft->range_index = draft->has_faulted = draft->absent_pages = sample->stretch_count = 0;
    draft->last_tid = sample->head.tid;
    draft->gap = draft->longest_gap = (Range){};
    if (draft->range_count != 0)
        bpf_loop(draft->total_size / kBlockSize + 2 * kMaxRanges, copy_next, &copying, 0);
    remember_gap(draft);
    if (draft->range_index != draft->range_count) sample->head.flags |= kIsLimited;
    bpf_dynptr_write(&copying.record, 0, sample, sizeof *sample, 0);

    // A wake-up costs the sampled thread another interrupt, so the recorder mostly wakes by itself.
    bool wakes = (filled >= shared->ring_size / 8 && shared->is_asleep) ||
                 (sample->head.flags & kIsUrgent) != 0 ||
                 runs_new_code(bpf_get_current_task_btf(), shared);
    if (wakes) shared->is_asleep = 0;
    bpf_ringbuf_submit_dynptr(&copying.record, wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/// Context switches can be far more frequent than samples, so they share one budget for large
/// copies. The recorder reads the rest of a cut stack from outside.
static __always_inline __u64 max_copy_of_wait(const Draft* draft) {
    const __u64 kMillisecond = 1000000;
    __u64 saved_for = smaller(draft->sample.head.time - draft->last_large_wait, 100 * kMillisecond);
    return kSmallCopy + saved_for * kBytesPerMillisecond / kMillisecond;
}

/// Where threads switch very often, only some switches get a stack, at random. Returns how many
/// this one stands for, or 0. A thread that has not switched of late always gets one.
static __always_inline __u32 weigh_switch(Draft* draft, Shared* shared, __u64 tid, __u64 now) {
    const __u64 kStretch = 8000000;
    const __u32 kStacksPerStretch = 24;
    const __u64 kOfLate = 1000000;
    draft->switch_count++;
    if (now - draft->counted_since > kStretch) {
        draft->switches_per_stack =
            draft->switch_count * kStretch / (now - draft->counted_since) / kStacksPerStretch;
        draft->counted_since = now;
        draft->switch_count = 0;
    }
    barrier_var(tid);
    __u64* last = &shared->last_waits[tid % kLastWaitsSize];
    __u32 weight =
        now - *last < kOfLate && draft->switches_per_stack > 1 ? draft->switches_per_stack : 1;
    *last = now;
    return weight == 1 || bpf_get_prandom_u32() % weight == 0 ? weight : 0;
}

/// For the current thread, which is of the target `pid`.
static __always_inline void sample_target(void* context, __u32 flags, __u32 pid, __u64 now,
                                          Shared* shared) {
    struct task_struct* task = bpf_get_current_task_btf();
    __u32 only = 0;
    Draft* draft = bpf_map_lookup_elem(&drafts, &only);
    if (!draft) return;

    if (flags & kOfWait && shared->is_of_cgroup) note_cgroup_thread(task);
    __u32 weight = flags & kOfWait ? weigh_switch(draft, shared, task->pid, now) : 1;
    if (weight == 0) return;
    if (task->flags & kExitingThread) flags |= kIsExiting;
    if (task->flags & kForkedThread) flags |= kIsBeforeExec;
    draft->sample.head = (SampleHead){.time = now,
                                      .pid = pid,
                                      .tid = visible_id(task, shared),
                                      .cpu = bpf_get_smp_processor_id(),
                                      .flags = flags,
                                      .weight = weight};
    draft->sample.stack_start = draft->sample.stack_end = 0;
    draft->range_count = draft->total_size = 0;
    draft->max_copy = shared->max_copy;
    if (flags & kOfWait) draft->max_copy = smaller(draft->max_copy, max_copy_of_wait(draft));
    add_user_part(draft, task);
    if (flags & kOfWait && draft->total_size > kSmallCopy)
        draft->last_large_wait = draft->sample.head.time;
    if (flags & kOfWait ? draft->range_count != 0 : is_chosen(draft, shared))
        write_sample(context, draft, shared);
}

static __always_inline void take_sample(void* context, __u32 flags) {
    Shared* shared = find_shared();
    __u32 pid = shared ? target_pid(bpf_get_current_task_btf(), shared) : 0;
    if (pid != 0) sample_target(context, flags, pid, bpf_ktime_get_ns(), shared);
}

// Returning 0 keeps the perf event from writing a sample of its own.
SEC("perf_event")
int on_timer(const __s64* interrupted_registers) {
    take_sample((void*)interrupted_registers,
                interrupted_registers[kInstructionPointer] < 0 ? kInKernel : 0);
    return 0;
}

// For a cgroup or the whole system, where perf reports the switches themselves.
SEC("perf_event")
int on_switch(void* context) {
    take_sample(context, kOfWait);
    return 0;
}

SEC("tp_btf/sched_switch")
int on_switch_tracepoint(Switch* change) {
    const unsigned kDead = 0x80;
    Shared* shared = find_shared();
    if (!shared || !shared->reports_switches) return 0;
    // The ids of a dead thread may be another's by now.
    __u32 pid = change->previous->__state & kDead ? 0 : target_pid(change->previous, shared);
    if (pid == 0 && target_pid(change->next, shared) == 0) return 0;
    __u64 now = bpf_ktime_get_ns();
    if (pid != 0) sample_target(change, kOfWait, pid, now, shared);
    report_switch(change, pid, now, shared);
    return 0;
}

SEC("tp_btf/sched_waking")
int on_wake_up(struct task_struct** woken) {
    Shared* shared = find_shared();
    // The tracepoint has put its arguments on the stack.
    if (shared) report_wake_up(*woken, as_number(woken), shared);
    return 0;
}

SEC("tp_btf/netif_receive_skb")
int on_packet(const struct sk_buff** packet) {
    note_packet(*packet);
    return 0;
}

// The recorder runs it once, on its own thread.
SEC("raw_tp")
int on_load(void* context) {
    Shared* shared = find_shared();
    if (shared) adopt_pid_namespace(shared);
    return 0;
}

// The recorder runs it, to move the ring's position on by `size` without touching its memory.
SEC("raw_tp")
int on_skip(const __u64* size) {
    struct bpf_dynptr record;
    bpf_ringbuf_reserve_dynptr(&ring, *size - BPF_RINGBUF_HDR_SZ, 0, &record);
    bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
    return 0;
}

// It runs before the child does.
SEC("tp_btf/sched_process_fork")
int on_fork(const struct task_struct** parent_and_child) {
    Shared* shared = find_shared();
    if (shared) inherit_target(parent_and_child[0], parent_and_child[1], shared);
    return 0;
}
