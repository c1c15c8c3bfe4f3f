#pragma once

#include <array>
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

/// One descriptor of perf_event_open(2), and its ring once mapped: what Counter, Group and Sampler
/// are made of. An error's `code` is the system call's. The child of a fork has no copy of the
/// ring, so it must neither use nor destroy a mapped event.
class Event {
public:
    /// The descriptor does not survive exec. `kernel` must outlive the event. With a `leader`, it
    /// joins that one's group.
    static Result<Event> open(perf_event_attr attributes, Target target,
                              Kernel& kernel = Kernel::system(), const Event* leader = nullptr);
    Event(Event&& other) noexcept;
    Event& operator=(Event&& other) noexcept;
    ~Event();

    Result<> enable();
    Result<> disable();
    /// Any PERF_EVENT_IOC_* request.
    Result<> control(unsigned long request, unsigned long argument = 0);
    /// Includes the threads and processes that inherited the event. Not for PERF_FORMAT_GROUP.
    Result<Reading> read() const {
        // It is inline because each return that follows a system call is mispredicted.
        std::array<uint64_t, 5> values{};
        long size = kernel_->read(descriptor_, values);
        return reading_from(values, size);
    }
    /// For any format. The result points into `buffer`.
    Result<Readings> read(std::span<uint64_t> buffer) const;

    /// Maps the control page and a ring of `size` bytes: 0, or a power of two and at least a page.
    Result<> map_ring(size_t size);
    /// Sends this event's records to the ring of `owner`, which must be on the same CPU and clock.
    Result<> share_ring(const Event& owner);
    /// Empty until `map_ring`.
    Ring& ring() noexcept { return ring_; }
    /// Null until `map_ring`.
    const perf_event_mmap_page* page() const noexcept {
        return reinterpret_cast<const perf_event_mmap_page*>(mapping_.data());
    }

    const Layout& layout() const noexcept { return layout_; }
    Target target() const noexcept { return target_; }
    /// Readable when the ring passes its wake-up mark; hung up when all that it watches has exited.
    int descriptor() const noexcept { return descriptor_; }

private:
    Event(Kernel& kernel, int descriptor, Target target, const Layout& layout) noexcept;
    Result<Reading> reading_from(const std::array<uint64_t, 5>& values, long size) const;

    Kernel* kernel_;
    int descriptor_ = -1;
    Target target_;
    Layout layout_;
    std::span<uint8_t> mapping_;
    Ring ring_;
};

/// The CPUs that are online.
Result<std::vector<int>> online_cpus(Kernel& kernel = Kernel::system());

/// A number in /proc/sys/kernel, such as "perf_event_paranoid".
std::optional<long> kernel_setting(const std::string& name, Kernel& kernel = Kernel::system());

}  // namespace sonde::perf
