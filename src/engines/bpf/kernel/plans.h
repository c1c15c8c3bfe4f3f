// Runs the capture plan of the current process, and writes what that copies to the ring.
#pragma once

#include "kernel_types.h"
#include "protocol.h"

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 8192);
    __type(key, __u32);
    __type(value, Plan);
} plans SEC(".maps");

enum {
    /// It bounds the time for which a plan holds up other interrupts, and so the depth of a stack.
    kMaxPlanRun = 1 << 18,
    /// A record is written once it has this much.
    kPiecesSize = 16 << 10,
    kLeastObjectSize = 32,
};

/// Memory that has been copied, and where in the plan's `bytes` it is.
typedef struct {
    __u64 address;
    __u64 size;
    __u64 place;
} Window;

/// The state of a plan while it runs.
typedef struct {
    __u64 registers[kPlanRegisterCount];
    __u64 next_step;
    /// The last pieces that kCopyDownward and kCopyUpward have made.
    Window windows[2];
    /// Where in `bytes` the block is, and how long.
    __u64 block;
    __u64 block_size;
    __u64 size;
    bool has_lost_pieces;
    bool wakes_recorder;
    /// These two are a record.
    SampleHead head;
    __u8 bytes[kPiecesSize + sizeof(Piece) + kBlockSize + kMaxDigestedSize];
} PlanRun;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, PlanRun);
} plan_runs SEC(".maps");

typedef struct {
    PlanRun* run;
    const Plan* plan;
    Shared* shared;
} Running;

static __always_inline __u64 mix(__u64 hash, __u64 word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/// `value` if it is at most `limit`, and otherwise 0, in a way that the verifier can follow.
static __always_inline __u64 at_most(__u64 value, __u64 limit) {
    barrier_var(value);
    if (value > limit) value = 0;
    barrier_var(value);
    return value;
}

static __always_inline void write_pieces(PlanRun* run, const Shared* shared) {
    __u64 size = at_most(run->size, sizeof run->bytes);
    // Most of the ring is kept for the samples.
    if (size != 0 &&
        (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > shared->ring_size - shared->ring_size / 8 ||
         bpf_ringbuf_output(&ring, &run->head, sizeof run->head + size, BPF_RB_NO_WAKEUP) != 0))
        run->has_lost_pieces = true;
    run->size = run->windows[0].size = run->windows[1].size = 0;
}

/// Memory that cannot be read gives no piece, and an empty block.
static __always_inline void copy_piece(PlanRun* run, const Shared* shared, __u64 address,
                                       __u64 size) {
    if (run->size > kPiecesSize) write_pieces(run, shared);
    Piece* piece = (Piece*)&run->bytes[at_most(run->size, kPiecesSize)];
    size = at_most(size, kBlockSize);
    run->block_size = 0;
    // The padding is part of a digest.
    ((__u64*)(piece + 1))[size / 8] = 0;
    if (address < kBlockSize || bpf_probe_read_user(piece + 1, size, (const void*)address) != 0)
        return;
    *piece = (Piece){address, size};
    run->block = run->size + sizeof *piece;
    run->block_size = size;
    run->size = run->block + (size + 7) / 8 * 8;
}

/// One read of several hundred bytes takes hardly longer than one of a few.
static __always_inline void copy_with_neighbours(PlanRun* run, const Shared* shared, __u64 address,
                                                 __u64 size, bool is_upward) {
    const __u64 kReach = 768;
    Window* window = &run->windows[is_upward];
    __u64 below = address - window->address;
    if (below >= window->size || below + size > window->size) {
        // The next page may be absent.
        below = is_upward ? 0 : smaller(address % kBlockSize, kReach);
        __u64 above = is_upward ? smaller(-(address + size) % kBlockSize, kReach) : 0;
        copy_piece(run, shared, address - below, below + size + above);
        *window = (Window){address - below, run->block_size, run->block};
    }
    run->block = window->place + below;
    run->block_size = window->size != 0 ? size : 0;
}

static __always_inline const __u64* words_of_block(const PlanRun* run, __u64 offset) {
    return (const __u64*)&run
        ->bytes[at_most(run->block + offset, sizeof run->bytes - kMaxDigestedSize)];
}

static __always_inline __u64 digest_of_block(const PlanRun* run, __u64 hash) {
    const __u64* words = words_of_block(run, 0);
    __u64 size = run->block_size;
    for (__u64 i = 0; i < kMaxDigestedSize / 8; i++) {
        if (8 * i >= size) break;
        hash = mix(hash, words[i]);
    }
    return hash;
}

/// Objects that are neighbours get notes that are neighbours, which spares misses of the cache.
static __always_inline __u64* note_for(const Running* running, __u64 key) {
    __u64 place = key / kLeastObjectSize;
    __u64 slot = mix(mix(0, running->plan->id), place / kPlanNoteCount) + place;
    barrier_var(slot);
    return &running->shared->plan_notes[slot % kPlanNoteCount];
}

static long run_step(__u32 index, Running* running) {
    PlanRun* run = running->run;
    const PlanStep* step = &running->plan->steps[run->next_step++ % kMaxPlanSteps];
    __u64* a = &run->registers[step->a % kPlanRegisterCount];
    __u64* b = &run->registers[step->b % kPlanRegisterCount];
    bool jumps = false;
    switch (step->operation) {
        case kSet: *a = *b + step->number; break;
        case kAdd: *a += *b * step->number; break;
        case kLoad: *a = *b != 0 ? user_word(*b + step->number) : 0; break;
        case kCopy: copy_piece(run, running->shared, *b + step->number, step->size); break;
        case kCopyRange: {
            __u64 size = smaller(*b, kBlockSize);
            copy_piece(run, running->shared, *a, size);
            *a += size;
            *b -= size;
            if (*b != 0 && run->block_size != 0) run->next_step--;
            break;
        }
        case kCopyDownward:
        case kCopyUpward:
            copy_with_neighbours(run, running->shared, *b + step->number, step->size,
                                 step->operation == kCopyUpward);
            break;
        case kField:
            *a = step->size < run->block_size ? *words_of_block(run, step->size) & step->number : 0;
            break;
        case kDigest: *a = digest_of_block(run, *b); break;
        case kJumpIfEqual: jumps = *a == *b; break;
        case kJumpIfBelow: jumps = *a < *b + step->number; break;
        case kJumpIfSeen: {
            __u64* note = note_for(running, *a);
            __u64 seen = mix(mix(mix(running->plan->id, running->shared->plan_epoch), *a), *b);
            jumps = *note == seen;
            if (!jumps) *note = seen;
            break;
        }
        case kRecall: *a = *note_for(running, (run->head.tid + 1ULL) * kLeastObjectSize); break;
        case kRemember: *note_for(running, (run->head.tid + 1ULL) * kLeastObjectSize) = *a; break;
        case kWakeRecorder: run->wakes_recorder = true; break;
        default: return 1;
    }
    if (jumps) run->next_step = step->size;
    return 0;
}

/// Fills in the sample's `plan_id` and `plan_result`. Returns how many steps that took.
static __always_inline __u64 run_plan(Sample* sample, Shared* shared) {
    __u32 only = 0;
    const Plan* plan = bpf_map_lookup_elem(&plans, &sample->head.pid);
    PlanRun* run = bpf_map_lookup_elem(&plan_runs, &only);
    if (!plan || !run) return 0;
    __builtin_memset(run, 0, __builtin_offsetof(PlanRun, head));
    run->head = sample->head;
    run->head.flags = kOfPieces;
    run->registers[kThreadPointerRegister] = sample->thread_pointer;
    run->registers[kStackPointerRegister] = sample->registers[kStackPointer];
    Running running = {run, plan, shared};
    long count = bpf_loop(kMaxPlanRun, run_step, &running, 0);
    write_pieces(run, shared);
    if (run->has_lost_pieces) shared->plan_epoch++;
    if (run->wakes_recorder) sample->head.flags |= kIsUrgent;
    sample->plan_id = plan->id;
    sample->plan_result = run->registers[kResultRegister];
    return count;
}
