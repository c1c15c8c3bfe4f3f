// Decides which processes are sampled.
#pragma once

#include "kernel_types.h"
#include "protocol.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, Shared);
} shared_memory SEC(".maps");

static __always_inline Shared* find_shared(void) {
    __u32 only = 0;
    return bpf_map_lookup_elem(&shared_memory, &only);
}

/// The task's id and namespace at one level of its nested pid namespaces.
static __always_inline const struct upid* id_at_level(const struct pid* pid, __u64 level) {
    return (const void*)pid + bpf_core_field_offset(pid->numbers) +
           level * bpf_core_type_size(struct upid);
}

/// Makes the current task's pid namespace the one that all ids are of.
static __always_inline void adopt_pid_namespace(Shared* shared) {
    const struct pid* pid = BPF_CORE_READ((struct task_struct*)bpf_get_current_task(), thread_pid);
    shared->pid_level = BPF_CORE_READ(pid, level);
    const struct upid* id = id_at_level(pid, shared->pid_level);
    shared->pid_namespace = (__u64)BPF_CORE_READ(id, ns);
}

/// The task's id as the recorder sees it; 0 if it is outside the recorder's pid namespace.
static __always_inline __u32 visible_id(const struct task_struct* task, const Shared* shared) {
    __u64 level = shared->pid_level;
    if (level == 0) return task->pid;
    const struct pid* pid = BPF_CORE_READ(task, thread_pid);
    if (BPF_CORE_READ(pid, level) < level) return 0;
    const struct upid* id = id_at_level(pid, level);
    return (__u64)BPF_CORE_READ(id, ns) == shared->pid_namespace ? BPF_CORE_READ(id, nr) : 0;
}

/// The word of the bitmap that has the bit of `pid`.
static __always_inline __u64* target_word(Shared* shared, __u64 pid) {
    // The compiler would drop the mask, which the verifier needs to see.
    barrier_var(pid);
    return &shared->targets[pid % kPidLimit / 64];
}

/// The pid of the task's process, if that is to be sampled; otherwise 0.
static __always_inline __u32 target_pid(const struct task_struct* task, Shared* shared) {
    __u64 pid = visible_id(task->group_leader, shared);
    return shared->samples_all || (*target_word(shared, pid) >> pid % 64 & 1) ? pid : 0;
}

/// A new process is a target exactly if its parent is, whoever had its pid before. So nothing has
/// to be done when a process exits.
static __always_inline void inherit_target(const struct task_struct* parent,
                                           const struct task_struct* child, Shared* shared) {
    if (child->pid != child->tgid) return;
    bool is_target = target_pid(parent, shared) != 0;
    __u64 pid = visible_id(child, shared);
    if (pid == 0) return;
    __u64 bit = 1ULL << pid % 64;
    if (is_target) {
        __sync_fetch_and_or(target_word(shared, pid), bit);
    } else {
        __sync_fetch_and_and(target_word(shared, pid), ~bit);
    }
}
