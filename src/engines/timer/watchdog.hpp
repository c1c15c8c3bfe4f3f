#pragma once

#include <ctime>
#include <optional>

#include "base/units.hpp"

namespace sonde::engines::timer {

/// Continues our own process if SIGSTOP has stopped it while it traces. A traced thread waits for
/// its tracer at every signal, so the program would stay stopped for as long as we do.
///
/// The watchdog is a timer that sends SIGCONT only to the thread that first called `feed`.
class Watchdog {
public:
    Watchdog() = default;
    Watchdog(const Watchdog&) = delete;
    Watchdog& operator=(const Watchdog&) = delete;
    ~Watchdog();

    /// Starts the timer, or postpones its expiry. Cheap enough to call in a loop.
    void feed();
    void stop();
    /// Once the timer has fired, SIGCONT stays pending until the thread exits.
    bool has_fired() const { return has_fired_; }

private:
    void set(Nanoseconds delay);

    std::optional<timer_t> timer_;
    /// 0 while the timer is stopped.
    Nanoseconds fed_at_ = 0;
    bool has_fired_ = false;
};

}  // namespace sonde::engines::timer
