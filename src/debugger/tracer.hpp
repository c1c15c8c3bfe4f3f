#pragma once

#include <map>

#include "debugger/detour.hpp"

namespace sonde::debugger {

/// Stops threads with ptrace. A thread is traced only from the request until it is resumed, so
/// signals, job control, forks and our own death seldom find it traced.
class Tracer {
public:
    /// Waits for the requested stops that are still outstanding, and detaches those threads.
    void detach_all();

    Result<> request_stop(ThreadId id);
    bool is_stopping(ThreadId id) const { return seized_.contains(id.tid); }
    size_t stopping_count() const { return seized_.size(); }
    std::optional<Stop> next_stop();
    void resume(const Stop& stop);
    void forget(uint32_t tid) { transfers_.forget(tid); }
    std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

private:
    struct Seized {
        ThreadId id;
        std::optional<Position> before;
        /// The signal to deliver when the thread is resumed.
        int signal = 0;
    };

    /// Handles one ptrace stop. The result has no position if the thread called exec or was killed.
    std::optional<Stop> on_stop(uint32_t tid, int status);
    std::optional<Stop> next_exit();

    std::map<uint32_t, Seized> seized_;
    /// Exits are rare, so they are looked for only now and then while stops are awaited.
    Nanoseconds next_exit_check_ = 0;
    TransferRepair transfers_;
    std::vector<std::string> warnings_;
    bool has_failed_a_call_ = false;
};

}  // namespace sonde::debugger
