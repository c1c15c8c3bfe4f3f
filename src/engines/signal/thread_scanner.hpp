#pragma once

#include <map>

#include "in_process/signals/timers.hpp"
#include "os/files/file.hpp"

namespace sonde::engines::signal {

/// Finds the threads that have not registered, and keeps a timer on each.
///
/// Nothing tells a library that a thread has started. Polling a few times a second would miss
/// threads that serve one request and exit. So for a while after finding a new thread, the scanner
/// lists the threads just before every scheduler tick, the only moment at which a thread can be
/// sampled.
class ThreadScanner {
public:
    /// `expects_unregistered` is false where new threads register.
    explicit ThreadScanner(bool expects_unregistered);
    ThreadScanner(const ThreadScanner&) = delete;
    ThreadScanner& operator=(const ThreadScanner&) = delete;
    ~ThreadScanner();

    /// Arms the new threads and forgets those that have gone. Returns all, sorted.
    std::vector<uint32_t> update();
    /// False if no thread or process has started anywhere on the system, and an update was recent.
    /// This check is far cheaper than listing the threads.
    bool may_have_changed();
    /// Scans the threads if that is due. Returns the time of the next scan.
    Nanoseconds scan_if_due();
    /// Why a thread's timer could not be created. Only the first such error is returned.
    std::optional<Error> take_error();

private:
    void adjust_lead(bool was_late);

    bool expects_unregistered_;
    /// How long before a tick the scan starts.
    Nanoseconds lead_ = 150'000;
    /// Null where there was no memory.
    std::map<uint32_t, in_process::Thread*> adopted_;
    Nanoseconds scan_until_ = 0;
    Nanoseconds next_scan_ = 0;
    Nanoseconds updated_at_ = 0;
    File load_average_;
    std::string last_pid_;
    bool has_failed_ = false;
};

}  // namespace sonde::engines::signal
