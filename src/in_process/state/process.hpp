#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "base/units.hpp"
#include "os/environment.hpp"

/// What the engines that sample their own process share. Its global state needs no constructor and
/// is never destroyed, since the host's threads may use it at any time.
namespace sonde::in_process {

constexpr Nanoseconds kForever = INT64_MAX;

// All signal-safe, down to `Requests`.
/// If a sandbox forbids the system call, these two return an id that no process or thread has.
uint32_t own_pid() noexcept;
uint32_t own_tid() noexcept;
bool thread_exists(uint32_t tid) noexcept;
/// The CPU time of a thread of this process; 0 if the thread has exited.
Nanoseconds thread_cpu_time(uint32_t tid) noexcept;
/// The same for several threads, each beside its id. It is not signal-safe.
inline std::vector<std::pair<uint32_t, Nanoseconds>> cpu_times_of(
    const std::vector<uint32_t>& tids) {
    std::vector<std::pair<uint32_t, Nanoseconds>> times;
    times.reserve(tids.size());
    for (uint32_t tid : tids) times.emplace_back(tid, thread_cpu_time(tid));
    return times;
}
Nanoseconds process_cpu_time() noexcept;
/// Whether the calling thread has a real-time priority, and so should wait for no other.
bool is_real_time() noexcept;
size_t cpu_count() noexcept;
/// Maps zeroed pages that become resident only when touched. Null on failure.
void* map_zeros(size_t size) noexcept;
void unmap(void* start, size_t size) noexcept;
/// Zeroes whole pages from `map_zeros`, and releases their memory where the system allows.
void clear_pages(void* start, size_t size) noexcept;
/// Well mixed, and different for each call.
uint64_t random_number() noexcept;

struct ThreadName {
    std::array<char, 16> text;

    static ThreadName current() noexcept;
    std::string_view view() const noexcept { return text.data(); }
};

/// Guards the library's work on a thread of the host's. Preserves errno and the thread's last
/// error, and blocks signals, so that no handler of the host's runs on our stack or while we hold a
/// lock.
class HostStateGuard {
public:
    HostStateGuard() noexcept;
    HostStateGuard(const HostStateGuard&) = delete;
    HostStateGuard& operator=(const HostStateGuard&) = delete;
    ~HostStateGuard();

private:
    uint64_t state_ = 0;
    int error_ = 0;
};

/// Unlike std::mutex, it never allocates on any system. A forked child unlocks it by assigning a
/// new Mutex.
class Mutex {
public:
    void lock() noexcept;
    bool try_lock() noexcept;
    void unlock() noexcept;

private:
    /// Storage for the native lock, which is unlocked when zeroed.
    std::array<uint64_t, 6> state_{};
};

/// A counter whose change threads can wait for, like a futex.
class Bell {
public:
    uint32_t value() const noexcept { return value_.load(); }
    /// These wake all who wait. `ring` adds one, and returns the new value.
    uint32_t ring() noexcept;
    void set(uint32_t value) noexcept;
    /// Returns once the value is no longer `seen`, at `deadline`, or earlier.
    void wait(uint32_t seen, Nanoseconds deadline) const noexcept;

private:
    void wake_all() noexcept;

    std::atomic<uint32_t> value_ = 0;
};

/// Wakes the library's worker thread.
extern constinit Bell doorbell;

/// Lets any thread wait until the worker has acted on all that was stored before `ask`.
class Requests {
public:
    uint32_t ask() noexcept { return asked_.fetch_add(1) + 1; }
    /// Rings the doorbell. False if `deadline` came first.
    bool await(uint32_t ticket, Nanoseconds deadline) const noexcept;

    /// The worker reads this ticket before it handles the requests, and passes it to `answer`
    /// afterwards.
    uint32_t latest() const noexcept { return asked_.load(); }
    bool is_answered(uint32_t ticket) const noexcept {
        return static_cast<int32_t>(answered_.value() - ticket) >= 0;
    }
    void answer(uint32_t ticket) noexcept {
        if (!is_answered(ticket)) answered_.set(ticket);
    }

private:
    std::atomic<uint32_t> asked_ = 0;
    Bell answered_;
};

/// The threads that the library starts. A lender only sleeps, while the worker runs on its stack.
enum class Role : uint8_t { kKeeper, kWorker, kWriter, kLender };
/// By role; 0 where there is none.
extern constinit std::array<std::atomic<uint32_t>, 4> library_threads;

bool is_library_thread(uint32_t tid) noexcept;
uint32_t main_tid();

/// Whether /proc numbers threads as this process does. It does not if it is absent, or was mounted
/// for another pid namespace.
bool can_list_threads();
/// All threads but the library's, sorted. Only the main one if they cannot be listed.
std::vector<uint32_t> host_threads();

}  // namespace sonde::in_process
