#pragma once

#include <map>

#include "debugger/detour.hpp"

namespace sonde::debugger {

/// Stops threads with ptrace. A thread is traced only from the request to its resumption, so
/// signals, job control, forks and our own death mostly never meet a tracer.
class Tracer {
public:
    /// Sees all threads that are still stopping on their way.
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
        /// To deliver when it goes on.
        int signal = 0;
    };

    /// Nothing if the thread has been sent on already.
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
