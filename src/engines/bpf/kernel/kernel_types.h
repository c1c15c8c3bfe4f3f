// The few fields of the kernel's structures that the programs read. libbpf finds their offsets in
// the running kernel's BTF (CO-RE).
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct css_set;
struct pid_namespace;

struct upid {
    int nr;
    struct pid_namespace* ns;
};

struct pid {
    unsigned level;
    struct upid numbers[];
};

struct inode {
    unsigned long i_ino;
    long long i_size;
    unsigned i_generation;
};

struct file {
    struct inode* f_inode;
};

struct mm_struct {
    struct file* exe_file;
    /// In pages.
    unsigned long exec_vm;
    unsigned long start_stack;
};

struct thread_struct {
#ifdef SONDE_TARGET_x86_64
    unsigned long fsbase;
#else
    struct {
        unsigned long tp_value;
    } uw;
#endif
};

struct net_device {
    unsigned flags;
};

struct sk_buff {
    struct net_device* dev;
};

typedef struct {
    unsigned long sig[1];
} sigset_t;

struct sigpending {
    sigset_t signal;
};

struct signal_struct {
    unsigned flags;
    struct sigpending shared_pending;
};

struct task_struct {
    unsigned __state;
    void* stack;
    __u64 start_time;
    struct signal_struct* signal;
    struct sigpending pending;
    sigset_t blocked;
    unsigned flags;
    int pid;
    int tgid;
    struct task_struct* group_leader;
    struct pid* thread_pid;
    struct mm_struct* mm;
    struct css_set* cgroups;
    unsigned long sas_ss_sp;
    unsigned long sas_ss_size;
    struct thread_struct thread;
};

#pragma clang attribute pop

/// PF_IO_WORKER, PF_USER_WORKER and PF_KTHREAD: threads that never run in user mode.
enum { kKernelOnlyThread = 0x10 | 0x4000 | 0x200000 };
/// PF_EXITING and PF_FORKNOEXEC.
enum { kExitingThread = 0x4, kForkedThread = 0x40 };

/// The word at `address` in the current process; 0 if its page is absent.
static __always_inline __u64 user_word(__u64 address) {
    __u64 word;
    bpf_probe_read_user(&word, sizeof word, (const void*)address);
    return word;
}

static __always_inline __u64 smaller(__u64 a, __u64 b) { return a < b ? a : b; }
