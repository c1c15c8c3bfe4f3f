// Finds the ranges of memory that a walk of the current thread's stack will read. It takes no lock,
// so it cannot look at the process's mappings.
#pragma once

#include "kernel_types.h"
#include "protocol.h"

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, PageKey);
    __type(value, __u64);
} stack_ends SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1024);
    __type(key, __u32);
    __type(value, ProcessHints);
} process_hints SEC(".maps");

enum { kMaxRanges = 8 };

#ifdef SONDE_TARGET_x86_64
/// A function may keep data this far below the stack pointer.
enum { kRedZone = 128 };
/// Offsets in a ucontext_t.
enum { kContextStack = 16, kContextFramePointer = 120, kContextStackPointer = 160 };
#else
enum { kRedZone = 0 };
enum { kContextStack = 16, kContextFramePointer = 416, kContextStackPointer = 432 };
#endif

typedef struct {
    __u64 start;
    __u64 end;
} Range;

/// By tid, a long run of pages in the thread's stack that were absent at its last sample. Ruby
/// keeps a megabyte there, and finding out again for each page would take most of a sample's time.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1024);
    __type(key, __u32);
    __type(value, Range);
} stack_gaps SEC(".maps");

/// One sample in the making. The verifier does not follow the numbers in a map, so keeping them
/// here, and not on the stack, keeps loading fast.
typedef struct {
    Sample sample;
    Range ranges[kMaxRanges];
    __u64 range_count;
    __u64 total_size;
    __u64 max_copy;
    /// Of the stack that is examined next.
    __u64 stack_pointer;
    __u64 frame_pointer;
    /// Of the thread.
    __u64 main_stack_end;
    __u64 is_main_thread;
    Range signal_stack;
    /// The place that a loop has reached.
    __u64 cursor;
    __u64 range_index;
    __u64 record_offset;
    __u64 has_faulted;
    /// The run of absent pages that the copy is in, and the longest so far.
    Range gap;
    Range longest_gap;
    /// What the last sample on this CPU has cost beyond its size, and whose sample that was.
    __u64 plan_steps;
    __u32 absent_pages;
    __u32 last_tid;
    /// When this CPU last copied much for a wait.
    __u64 last_large_wait;
    /// The context switches on this CPU since a recent time, and how many one stack stands for.
    __u64 counted_since;
    __u32 switch_count;
    __u32 switches_per_stack;
} Draft;

static __always_inline bool holds(Range range, __u64 address) {
    return address - range.start < range.end - range.start;
}

static __noinline void add_range(Draft* draft, __u64 start, __u64 end) {
    if (end <= start) return;
    // A runtime's own structures are small, and come after the stacks that need them.
    const __u64 kAlwaysCopied = 256;
    __u64 room = draft->max_copy - smaller(draft->total_size, draft->max_copy);
    __u64 size = end - start <= kAlwaysCopied ? end - start : smaller(end - start, room);
    if (size < end - start) draft->sample.head.flags |= kIsLimited;
    if (size == 0) return;
    draft->ranges[draft->range_count++ % kMaxRanges] = (Range){start, start + size};
    draft->total_size += size;
}

/// The kernel's signal frame is at the top of the alternate stack, below a block of registers whose
/// size depends on the CPU. It can be recognized, since it describes the stack that it is on.
static long find_signal_frame(__u32 index, Draft** context) {
    Draft* draft = *context;
    __u64 frame = (draft->signal_stack.end & ~15ULL) - 16 * (__u64)(index + 32);
    if (frame < draft->stack_pointer) return 1;
    if (user_word(frame + kContextStack) != draft->signal_stack.start) return 0;
    __u64 interrupted = user_word(frame + kContextStackPointer);
    if (user_word(frame + kContextStack + 16) !=
            draft->signal_stack.end - draft->signal_stack.start ||
        holds(draft->signal_stack, interrupted))
        return 0;
    draft->stack_pointer = interrupted;
    draft->frame_pointer = user_word(frame + kContextFramePointer);
    return 1;
}

/// Moves on to the stack that the signal has interrupted. False if that cannot be found.
static __always_inline bool add_signal_stack(Draft* draft) {
    const __u32 kLargestSignalFrame = 16 << 10;
    add_range(draft, draft->stack_pointer - kRedZone, draft->signal_stack.end);
    bpf_loop(kLargestSignalFrame / 16, find_signal_frame, &draft, 0);
    return !holds(draft->signal_stack, draft->stack_pointer);
}

static __always_inline bool is_absent(__u64 address) {
    __u8 byte;
    return bpf_probe_read_user(&byte, 1, (const void*)address) != 0;
}

static long pass_present_page(__u32 index, Draft** context) {
    Draft* draft = *context;
    if (is_absent(draft->cursor)) return 1;
    draft->cursor += kBlockSize;
    return 0;
}

/// For a stack that is not the main thread's: another thread's, or a fiber's.
static __always_inline __u64 guess_stack_end(Draft* draft) {
    Sample* sample = &draft->sample;
    __u64 start = draft->stack_pointer;
    ProcessHints hints = {};
    const ProcessHints* stored = bpf_map_lookup_elem(&process_hints, &sample->head.pid);
    if (stored) hints = *stored;
    PageKey key = {start / kBlockSize, sample->thread_pointer, sample->head.pid};
    const __u64* learnt = bpf_map_lookup_elem(&stack_ends, &key);
    if (learnt && !hints.reuses_stacks && *learnt > start) {
        sample->head.bound = kLearntEnd;
        return *learnt;
    }
    if (!draft->is_main_thread &&
        sample->thread_pointer - start <= (hints.thread_reach ?: kLargestCopy)) {
        sample->head.bound = kThreadPointer;
        return sample->thread_pointer;
    }
    sample->head.bound = kFirstAbsentPage;
    __u64 most = smaller(hints.most ?: kDefaultGuess, draft->max_copy);
    draft->cursor = ((start + hints.least) | (kBlockSize - 1)) + 1;
    bpf_loop((most - smaller(hints.least, most)) / kBlockSize + 1, pass_present_page, &draft, 0);
    return smaller(draft->cursor, start + most);
}

static __always_inline bool is_on_main_stack(const Draft* draft) {
    // The kernel maps nothing this close below the main stack.
    const __u64 kGapBelowStack = 128 << 20;
    return draft->main_stack_end - draft->stack_pointer < kGapBelowStack;
}

/// A gap fills from its ends. Should it not, the stack is visibly cut until the next full copy.
static __always_inline const Range* find_gap(const Draft* draft, __u64 end) {
    const __u32 kSamplesPerFullCopy = 256;
    const __u64 kLeastStack = 64 << 10;
    if (end - draft->stack_pointer < kLeastStack) return 0;
    const Range* gap = bpf_map_lookup_elem(&stack_gaps, &draft->sample.head.tid);
    return gap && gap->start > draft->stack_pointer && gap->end < end &&
                   bpf_get_prandom_u32() % kSamplesPerFullCopy != 0 && is_absent(gap->start) &&
                   is_absent(gap->end - 1)
               ? gap
               : 0;
}

static __always_inline void note_absent_page(Draft* draft, Range page) {
    if (draft->gap.end != page.start) draft->gap.start = page.start;
    draft->gap.end = page.end;
    if (draft->gap.end - draft->gap.start > draft->longest_gap.end - draft->longest_gap.start)
        draft->longest_gap = draft->gap;
}

static __always_inline void remember_gap(const Draft* draft) {
    if (draft->longest_gap.end - draft->longest_gap.start >= 8 * kBlockSize)
        bpf_map_update_elem(&stack_gaps, &draft->sample.head.tid, &draft->longest_gap, BPF_ANY);
}

static __always_inline void add_native_stack(Draft* draft) {
    __u64 end = is_on_main_stack(draft) ? draft->main_stack_end : guess_stack_end(draft);
    draft->sample.stack_start = draft->stack_pointer;
    draft->sample.stack_end = end;
    const Range* gap = find_gap(draft, end);
    add_range(draft, draft->stack_pointer - kRedZone, gap ? gap->start : end);
    if (!gap) return;
    add_range(draft, gap->end, end);
    draft->absent_pages = 0;
}

/// The start of the `g` with which Go's runtime describes a stack. unwind/go/switches.cpp reads the
/// same fields.
typedef struct {
    Range stack;
    __u64 unused[4];
    __u64 thread;
    __u64 saved_stack_pointer;
    __u64 saved_instruction;
#ifndef SONDE_TARGET_x86_64
    __u64 up_to_saved_link[4];
#endif
} GoStack;

/// The runtime's `m`, which describes a thread, has its goroutine at one of these offsets.
enum { kGoroutineSince125 = 184, kGoroutineBefore125 = 192 };

static __always_inline bool read_go_stack(GoStack* stack, __u64 address) {
    return address >= kBlockSize && address % 8 == 0 &&
           bpf_probe_read_user(stack, sizeof *stack, (const void*)address) == 0 &&
           stack->stack.start < stack->stack.end && stack->thread >= kBlockSize;
}

/// The thread's `m`, if `address` is that of one of its `g`s; otherwise 0.
static __noinline __u64 go_thread_of(__u64 address) {
    GoStack stack;
    if (!read_go_stack(&stack, address)) return 0;
    __u64 thread = stack.thread;
    return read_go_stack(&stack, user_word(thread)) && stack.thread == thread ? thread : 0;
}

/// Where a goroutine stood when its thread moved to the thread's own stack. A call of the vDSO
/// leaves no record of that, but its frame pointers lead back.
static __always_inline __u64 last_stack_pointer(const GoStack* goroutine, __u64 frame_pointer) {
    const int kDeepestVdsoCall = 4;
    const __u64 kLargestSwitchingFrame = 256;
    __u64 lowest = goroutine->saved_stack_pointer;
    if (!holds(goroutine->stack, lowest)) lowest = goroutine->stack.end;
    for (int depth = 0; depth < kDeepestVdsoCall && frame_pointer >= kBlockSize; depth++) {
        if (holds(goroutine->stack, frame_pointer)) {
            lowest = smaller(lowest, frame_pointer);
            break;
        }
        frame_pointer = user_word(frame_pointer);
    }
    return lowest < goroutine->stack.end ? lowest - kLargestSwitchingFrame : goroutine->stack.start;
}

/// Adds what Go's runtime knows of. False if the stack that is in use remains to be added.
static __always_inline bool add_go_stacks(Draft* draft) {
    // Only the stacks that the C library has made are larger, and C's frames may lie above Go's.
    const __u64 kLargestOwnSystemStack = 64 << 10;
    __u64 current = draft->sample.registers[kGoroutineRegister];
    __u64 thread = go_thread_of(current);
    // C code may use the register for something else, but a thread-local variable has the same.
    for (__u64 offset = 8; thread == 0 && offset <= 32; offset += 8) {
#ifdef SONDE_TARGET_x86_64
        current = user_word(draft->sample.thread_pointer - offset);
#else
        current = user_word(draft->sample.thread_pointer + 8 + offset);
#endif
        thread = go_thread_of(current);
    }
    if (thread == 0) return false;

    GoStack stack;
    __u64 own = user_word(thread);
    bool is_added = read_go_stack(&stack, own) && holds(stack.stack, draft->stack_pointer) &&
                    stack.stack.end - stack.stack.start <= kLargestOwnSystemStack &&
                    !is_on_main_stack(draft);
    if (is_added) add_range(draft, draft->stack_pointer - kRedZone, stack.stack.end);
    __u64 goroutine = user_word(thread + kGoroutineBefore125);
    if (!read_go_stack(&stack, goroutine) || stack.thread != thread)
        goroutine = user_word(thread + kGoroutineSince125);
    if (read_go_stack(&stack, goroutine) && stack.thread == thread) {
        bool is_running = holds(stack.stack, draft->stack_pointer);
        is_added |= is_running;
        add_range(draft,
                  is_running ? draft->stack_pointer - kRedZone
                             : last_stack_pointer(&stack, draft->frame_pointer),
                  stack.stack.end);
        add_range(draft, goroutine, goroutine + sizeof stack);
    }
    add_range(draft, thread, thread + kGoroutineBefore125 + 8);
    add_range(draft, own, own + sizeof stack);
    if (current != own && current != goroutine) add_range(draft, current, current + sizeof stack);
    return is_added;
}

/// Fills in the draft's ranges. It must have the sample's registers and `max_copy`.
static __always_inline void find_stack_ranges(Draft* draft, const struct task_struct* task) {
    // Go gives each of its threads an alternate signal stack of this size. Testing for that spares
    // other programs the reads of what may be no address.
    const __u64 kGoSignalStack = 32 << 10;
    draft->stack_pointer = draft->sample.registers[kStackPointer];
    draft->frame_pointer = draft->sample.registers[kFramePointer];
    // The arguments and the environment begin here, and are never copied.
    draft->main_stack_end = task->mm->start_stack + 8;
    draft->is_main_thread = task->pid == task->tgid;
    draft->signal_stack = (Range){task->sas_ss_sp, task->sas_ss_sp + task->sas_ss_size};
#ifdef SONDE_TARGET_x86_64
    draft->sample.thread_pointer = task->thread.fsbase;
#else
    draft->sample.thread_pointer = task->thread.uw.tp_value;
#endif
    if (holds(draft->signal_stack, draft->stack_pointer) && !add_signal_stack(draft)) return;
    if (task->sas_ss_size == kGoSignalStack && add_go_stacks(draft)) return;
    add_native_stack(draft);
}
