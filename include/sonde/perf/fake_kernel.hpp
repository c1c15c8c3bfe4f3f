#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "sonde/perf/event.hpp"
#include "sonde/perf/fake_record.hpp"

namespace sonde::perf {

/// Plays the kernel's side of perf_event for tests: permissions, limits, counters and rings. Its
/// functions and its events' are thread-safe; change fields only while no other thread uses it.
/// Derive from it for any other behaviour.
class FakeKernel : public Kernel {
public:
    static constexpr size_t kPageSize = 4096;
    static constexpr const char* kParanoid = "/proc/sys/kernel/perf_event_paranoid";
    static constexpr const char* kOnlineCpus = "/sys/devices/system/cpu/online";

    class Event {
    public:
        perf_event_attr attributes{};
        Target target;
        /// Itself, unless it is a member of a group.
        Event* leader = nullptr;
        bool is_open = true;
        bool is_enabled = false;
        /// What read(2) gives.
        Reading reading;

        /// If it and its leader are enabled: counts, and lets time pass. `running` is less than
        /// `enabled` for an event that has to share the hardware.
        void advance(uint64_t count, uint64_t enabled,
                     std::optional<uint64_t> running = std::nullopt);
        /// Writes a sample if it is enabled. An id of 0 becomes the event's.
        bool sample(FakeSample fields);
        /// As the kernel does: drops what does not fit, and reports that with the next that does.
        /// False if it is dropped.
        bool write(std::span<const uint8_t> record);
        /// Its thread has exited.
        void hang_up();

        /// 0 if it has no ring.
        size_t ring_size() const;
        /// Null unless it is mapped. Fill in the page to offer rdpmc.
        perf_event_mmap_page* page();

    private:
        friend FakeKernel;
        FakeKernel* kernel_ = nullptr;
        /// The owner of its ring.
        Event* output_ = nullptr;
        std::vector<uint64_t> memory_;
        uint64_t unreported_ = 0;
        bool has_news_ = false;
        bool is_hung_up_ = false;
    };

    /// By path. A folder exists if a file is in it, and so does a thread in /proc/PID/task.
    std::map<std::string, std::string> files{
        {kOnlineCpus, "0-1"}, {kParanoid, "2"}, {"/proc/self/task/1/comm", "fake"}};
    bool is_root = false;
    /// Without them, only software events, tracepoints, breakpoints and the PMUs in `files` open.
    bool has_counters = false;
    /// What a seccomp filter answers to perf_event_open, or 0.
    int filter_error = 0;
    /// In bytes and descriptors, what may still be mapped and opened.
    size_t lockable = SIZE_MAX;
    size_t descriptors_left = SIZE_MAX;
    /// What rdpmc and rdtsc give.
    std::function<uint64_t(uint32_t number)> hardware_counter;
    uint64_t hardware_clock = 0;

    /// All that were ever opened, in that order.
    std::deque<Event> events;
    /// How often each of these has been called.
    enum class Call : uint8_t { kOpen, kMap, kControl, kRead, kPoll };
    std::map<Call, size_t> calls;
    /// Makes the next such call fail with an error number. For kRead, 0 gives the end of the file.
    void fail_next(Call call, int code);

    int open(const perf_event_attr& attributes, int pid, int cpu, int group,
             unsigned long flags) override;
    void close(int descriptor) override;
    int map(int descriptor, size_t size, void** address) override;
    void unmap(void* address, size_t size) override;
    int control(int descriptor, unsigned long request, unsigned long argument) override;
    long read(int descriptor, std::span<uint64_t> values) override;
    int poll(std::span<pollfd> descriptors, int timeout_ms) override;
    std::optional<std::string> setting(const char* path) override;
    int list(const char* folder, std::vector<std::string>& names) override;
    int open_folder(const char* folder) override;
    size_t page_size() override { return kPageSize; }
    int open_waker() override;
    void wake(int waker) override;
    /// Only this kernel's `poll` knows the descriptor.
    int open_set(std::span<const pollfd> members) override;
    void remove_from_set(int set, int member) override;
    uint64_t read_hardware_counter(uint32_t number) override;
    uint64_t read_hardware_clock() override { return hardware_clock; }

private:
    struct Descriptor {
        Event* event = nullptr;
        bool is_woken = false;
        std::vector<int> members{};
    };
    /// Counts the call. Gives what it must return if it is to fail.
    std::optional<int> begin(Call call);
    int add(Descriptor descriptor);
    Event* event_at(int descriptor);
    int check_permission(const perf_event_attr& attributes, Target target);
    short readiness(int descriptor);

    std::recursive_mutex mutex_;
    std::condition_variable_any changed_;
    std::map<int, Descriptor> descriptors_;
    std::map<Call, int> failures_;
    /// Far above real ones, so that passing one to the real kernel fails.
    int next_descriptor_ = 1 << 28;
};

}  // namespace sonde::perf
