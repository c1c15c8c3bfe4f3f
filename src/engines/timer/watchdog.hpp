#pragma once

#include <ctime>
#include <optional>

#include "base/units.hpp"

namespace sonde::engines::timer {

/// Continues our own process if SIGSTOP has stopped it while it traces. A traced thread waits for
/// its tracer at every signal, so the program would stand still for as long as we do.
///
/// It is a timer that sends SIGCONT to the thread that first fed it, which no other thread hears
/// of.
class Watchdog {
public:
    Watchdog() = default;
    Watchdog(const Watchdog&) = delete;
    Watchdog& operator=(const Watchdog&) = delete;
    ~Watchdog();

    /// Starts it, or puts it off. It is cheap enough to be called in a loop.
    void feed();
    void stop();
    /// The signal then stays pending until the thread exits.
    bool has_fired() const { return has_fired_; }

private:
    void set(Nanoseconds delay);

    std::optional<timer_t> timer_;
    /// 0 while it is stopped.
    Nanoseconds fed_at_ = 0;
    bool has_fired_ = false;
};

}  // namespace sonde::engines::timer
