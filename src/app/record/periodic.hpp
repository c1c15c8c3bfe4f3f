#pragma once

#include "app/record/supervisor.hpp"
#include "os/policy_clock.hpp"

namespace sonde::record {

/// Takes a recording in periods, each of which stands alone. The engine never stops for that.
class Periodic : public Journaling {
public:
    Result<> close(Sampling& sampling, journal::UsageEvent total) final {
        end_period(sampling, total);
        return {};
    }

protected:
    /// How soon to call `rotate` again.
    static constexpr Nanoseconds kRetryAfter = 5 * kMillisecond;

    /// Ends the present period, and begins the next. False if the engine has yet to report some of
    /// its events.
    bool rotate(Subject& subject, Sampling& sampling, side_files::Watcher& watcher,
                const Clock& clock);

    /// `total` is what the targets have used since the start of the recording.
    virtual void end_period(Sampling& sampling, journal::UsageEvent total) = 0;
    /// The events that follow declare everything again.
    virtual void begin_period(Sampling& sampling, Nanoseconds start) = 0;
};

}  // namespace sonde::record
