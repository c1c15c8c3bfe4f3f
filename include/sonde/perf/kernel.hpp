#pragma once

#include <linux/perf_event.h>
#include <poll.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace sonde::perf {

/// Every system call that the library makes, so that a test can play the kernel.
/// Calls return what the system call does, or a negated error number.
class Kernel {
public:
    virtual ~Kernel() = default;

    /// The real one. Thread-safe.
    static Kernel& system();

    virtual int open(const perf_event_attr& attributes, int pid, int cpu, int group,
                     unsigned long flags) = 0;
    virtual void close(int descriptor) = 0;
    virtual int map(int descriptor, size_t size, void** address) = 0;
    virtual void unmap(void* address, size_t size) = 0;
    virtual int control(int descriptor, unsigned long request, unsigned long argument) = 0;
    virtual long read(int descriptor, std::span<uint64_t> values) = 0;
    virtual int poll(std::span<pollfd> descriptors, int timeout_ms) = 0;
    /// The first line of a file in /proc or /sys.
    virtual std::optional<std::string> setting(const char* path) = 0;
    /// The names in a folder, in any order.
    virtual int list(const char* folder, std::vector<std::string>& names) = 0;
    virtual int open_folder(const char* folder) = 0;
    virtual size_t page_size() = 0;

    /// A descriptor that is readable from `wake` until `read`, as eventfd(2) makes one.
    virtual int open_waker() = 0;
    /// Signal-safe.
    virtual void wake(int waker) = 0;
    /// A descriptor that is readable when one of `members` is, as epoll(7) makes one.
    virtual int open_set(std::span<const pollfd> members) = 0;
    virtual void remove_from_set(int set, int member) = 0;

    /// The instructions rdpmc and rdtsc.
    virtual uint64_t read_hardware_counter(uint32_t number) = 0;
    virtual uint64_t read_hardware_clock() = 0;
};

}  // namespace sonde::perf
