#pragma once

#include "base/registers.hpp"
#include "os/process/tasks.hpp"

namespace sonde::os::mach {

/// The right to a task or a thread. It has one name for as long as any is held.
using Port = uint32_t;

struct ThreadInfo {
    /// It lags while the thread runs on another CPU.
    Nanoseconds cpu = 0;
    TaskStatus::State state = TaskStatus::State::kDead;
    std::array<char, 64> name{};
};

struct Region {
    Address start = 0;
    Address end = 0;
    bool is_readable = false;
    bool is_stack = false;
    /// It is executable, and no file is behind it.
    bool is_generated_code = false;
};

/// The calls of macOS that sampling needs, and nothing else, so that tests can stand in for them.
class System {
public:
    /// Only on macOS.
    static System& real();
    virtual ~System() = default;

    virtual std::optional<TaskStatus> status_of(uint32_t pid) = 0;
    virtual std::vector<uint32_t> children_of(uint32_t pid) = 0;
    /// An exec makes a new task. Each port that these two give must be released.
    virtual std::optional<Port> task_of(uint32_t pid) = 0;
    /// Oldest first, and empty once the task is gone.
    virtual std::vector<Port> threads_of(Port task) = 0;
    virtual void release(Port port) = 0;
    /// Of dyld_all_image_infos; 0 before dyld has run.
    virtual Address image_list(Port task) = 0;
    virtual void wait(int wake, Nanoseconds timeout) = 0;

    // These take no lock that a thread can hold, and allocate nothing.
    /// 0 if it is gone.
    virtual uint32_t id_of(Port thread) noexcept = 0;
    virtual std::optional<ThreadInfo> describe(Port thread) noexcept = 0;
    /// Returns once it stands still. It ends no system call.
    virtual bool suspend(Port thread) noexcept = 0;
    virtual void resume(Port thread) noexcept = 0;
    /// Nothing for a thread of another CPU, as under Rosetta.
    virtual std::optional<CpuRegisters> registers_of(Port thread) noexcept = 0;
    /// All or nothing.
    virtual bool read(Port task, Address start, std::span<uint8_t> buffer) noexcept = 0;
    /// The one that holds `address`, or else the next.
    virtual std::optional<Region> region_from(Port task, Address address) noexcept = 0;
};

}  // namespace sonde::os::mach
