#pragma once

#include <vector>

#include "sonde/perf/kernel.hpp"
#include "sonde/perf/ring.hpp"
#include "sonde/result.hpp"

namespace sonde::perf {

/// What an event watches. The values are those of perf_event_open(2).
struct Target {
    int pid = 0;
    int cpu = -1;
    /// `pid` is then a descriptor of a cgroup's folder.
    bool is_cgroup = false;
};

/// Fields that `read_format` leaves out are zero.
struct Reading {
    uint64_t count = 0;
    uint64_t time_enabled = 0;
    uint64_t time_running = 0;
    uint64_t id = 0;
    uint64_t lost = 0;
};

/// One open event, and its ring once mapped. An error's `code` is the system call's, and its
/// message gives the cause and the remedy.
class Event {
public:
    /// The descriptor does not survive exec. `kernel` must outlive the event.
    static Result<Event> open(perf_event_attr attributes, Target target,
                              Kernel& kernel = Kernel::system());
    Event(Event&& other) noexcept;
    Event& operator=(Event&& other) noexcept;
    ~Event();

    Result<> enable();
    Result<> disable();
    /// Includes the threads and processes that inherited the event. Not for PERF_FORMAT_GROUP.
    Result<Reading> read() const;

    /// Maps a ring of `size` bytes, a power of two and at least a page. Call it at most once.
    Result<> map_ring(size_t size);
    /// Sends this event's records to the ring of `owner`, which must be on the same CPU and clock.
    Result<> share_ring(const Event& owner);
    /// Only after `map_ring`.
    Ring& ring() noexcept { return ring_; }

    const Layout& layout() const noexcept { return layout_; }
    /// Readable when the ring passes its wake-up mark; hung up when all that it watches has exited.
    int descriptor() const noexcept { return descriptor_; }

private:
    Event(Kernel& kernel, int descriptor, const Layout& layout) noexcept;
    Result<> control(unsigned long request, unsigned long argument = 0);

    Kernel* kernel_;
    int descriptor_ = -1;
    Layout layout_;
    std::span<uint8_t> mapping_;
    Ring ring_;
};

/// The CPUs that are online.
Result<std::vector<int>> online_cpus(Kernel& kernel = Kernel::system());

/// A number in /proc/sys/kernel, such as "perf_event_paranoid".
std::optional<long> kernel_setting(const std::string& name, Kernel& kernel = Kernel::system());

}  // namespace sonde::perf
