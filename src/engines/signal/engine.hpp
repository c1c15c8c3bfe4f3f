#pragma once

#include "engines/engine.hpp"
#include "engines/signal/ring_watch.hpp"
#include "engines/signal/roster.hpp"
#include "engines/signal/sampler.hpp"
#include "in_process/walking/map_keeper.hpp"

namespace sonde::engines::signal {

/// The worker's side of sampling by signals: it keeps the handlers' map of the code up to date, and
/// passes their samples on.
class SignalEngine final : public engines::Engine {
public:
    /// `threads_register` promises that new threads call `register_thread`.
    SignalEngine(tracking::Tracker& tracker, tracking::Tracker::Process& process,
                 bool threads_register)
        : tracker_(tracker),
          process_(process),
          threads_register_(threads_register),
          keeper_(exchange, tracker.modules()) {}
    SignalEngine(const SignalEngine&) = delete;
    SignalEngine& operator=(const SignalEngine&) = delete;
    ~SignalEngine() override { stop_timers(); }

    /// The time between samples nearest to `rate` that timers can give.
    static Nanoseconds interval_for(double rate);
    /// For a forked child, which has a copy of the handlers' state and none of their threads.
    static void reset_after_fork() noexcept;

    Result<> run(Nanoseconds interval) override;
    void halt() override;
    void drain() override;
    Nanoseconds poll() override;
    Nanoseconds take_borrowed_time() override { return std::exchange(handler_time_, 0); }

private:
    void stop_timers() noexcept;
    void pass_on(Bytes record);
    void look_after_threads();
    /// Drains, and then keeps in the totals the time for which the timers had to step aside.
    void drain_and_settle();

    tracking::Tracker& tracker_;
    tracking::Tracker::Process& process_;
    bool threads_register_;
    Nanoseconds interval_ = 0;
    RingWatch ring_watch_;
    /// For each thread, the reading of its CPU clock up to which its time is in the profile.
    HashMap<uint32_t, Nanoseconds> accounted_;
    std::optional<Roster> roster_;
    in_process::MapKeeper keeper_;
    Nanoseconds next_round_ = 0;
    Nanoseconds handler_time_ = 0;
    Buffer record_;
    std::vector<Address> frames_;
};

}  // namespace sonde::engines::signal
