#pragma once

#include <cstdint>
#include <string>
#include <utility>

namespace sonde::perf {

/// What a Counter, a Group or a Sampler watches. The kernel has no one event for a process or a
/// cgroup, so those take a descriptor for each thread or CPU.
struct Scope {
    enum class Kind : uint8_t { kThread, kProcess, kCpus, kCgroup };
    Kind kind = Kind::kThread;
    /// 0 for the caller's.
    int id = 0;
    /// -1 for all.
    int only_cpu = -1;
    std::string folder;

    static Scope this_thread() { return {}; }
    static Scope thread(int tid) { return {Kind::kThread, tid, -1, {}}; }
    /// The threads that it has now, and the threads and processes that they start.
    static Scope process(int pid) { return {Kind::kProcess, pid, -1, {}}; }
    static Scope this_process() { return process(0); }
    /// Whatever runs there.
    static Scope cpu(int number) { return all_cpus().on_cpu(number); }
    static Scope all_cpus() { return {Kind::kCpus, 0, -1, {}}; }
    /// A folder under /sys/fs/cgroup, with those below it.
    static Scope cgroup(std::string path) { return {Kind::kCgroup, 0, -1, std::move(path)}; }

    /// The same, only while it runs on one CPU. Counts of threads are then never scaled.
    Scope on_cpu(int number) const { return {kind, id, number, folder}; }
};

}  // namespace sonde::perf
