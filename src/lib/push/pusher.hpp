#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "export/sender.hpp"
#include "lib/push/leftovers.hpp"
#include "lib/push/log.hpp"
#include "sonde/push.h"

/// libsonde-push.
namespace sonde::push_library {

/// One thread takes the profiles and one sends them, so that periods stay even during an outage.
/// Both use a table of descriptors of their own, which ends with them.
class Pusher {
public:
    /// The error's code is a sonde_status.
    static Result<std::unique_ptr<Pusher>> start(const sonde_push_options& given);
    Pusher(const sonde_push_options& given, exporter::Options options, exporter::Spool spool);
    Pusher(const Pusher&) = delete;
    Pusher& operator=(const Pusher&) = delete;
    ~Pusher() { join(); }

    /// Fails if parts are left in the spool.
    Result<> stop(Nanoseconds patience);

    /// After `join`, it goes on where it was. It throws if a thread cannot start.
    Result<> start_threads();
    void join();
    bool has_threads() const { return collector_.joinable(); }
    void note(std::string_view message) { log_.note(message); }

private:
    void run_collector();
    /// Calls `work` until it is to stop. `work` returns the time of the next call.
    void repeat(const std::function<Nanoseconds()>& work);
    /// Returns false once the pusher is to stop.
    bool sleep_until(Nanoseconds time);
    void collect();
    /// Has the profiler keep its journal in the spool.
    void protect_journal();
    void spool_leftovers();
    /// Takes the last profile, and sends until `deadline`. Fails if parts are left.
    Result<> finish(Nanoseconds deadline);
    /// Ends the profiler's period, and adds its parts to `held_`.
    Result<> take_profile();
    /// Moves as many of `held_` into the spool as fit. Fails if some are left.
    Result<> spool_held(exporter::Spool::Adding how);
    void tell_once(const Result<>& status);

    sonde_push_options given_;
    exporter::Options options_;
    exporter::Spool spool_;
    Leftovers leftovers_;
    /// The moment from which periods count.
    Nanoseconds origin_;
    Log log_;
    /// The sender's connection is in the threads' descriptor table, so it lasts only as long as
    /// they do.
    std::optional<exporter::Sender> sender_;
    /// The parts that the spool has had no space for.
    std::deque<exporter::Part> held_;
    std::string last_trouble_;
    std::mutex lock_;
    std::condition_variable wake_;
    std::atomic<bool> is_stopping_ = false;
    /// Set before `is_stopping_` if the stop is final.
    std::optional<Nanoseconds> deadline_;
    Result<> outcome_;
    std::thread collector_;
    /// It is started and joined by the collector.
    std::thread sending_thread_;
};

/// Runs `body` with every signal blocked, so that the threads that it starts get none.
void without_signals(const std::function<void()>& body);
/// Has `handler` called at exit(), where threads still run then, and `in_child` after a fork.
void watch_process(void (*handler)(), void (*in_child)());

}  // namespace sonde::push_library
