#pragma once

#include "base/feedback.hpp"
#include "record/capture.hpp"
#include "record/command.hpp"
#include "record/signals.hpp"
#include "trace/journal.hpp"

namespace sonde::record {

/// Drives an engine while the command runs, and decides when the recording ends.
class Supervisor {
public:
    Supervisor(Command& command, Signals& signals, Feedback& feedback)
        : command_(command), signals_(signals), feedback_(feedback) {}

    /// Records until the command and its busy descendants are done, `duration` has passed (0 for no
    /// limit), a signal asks to stop, or the journal cannot be written, which is the only error.
    Result<> record(Capture& engine, trace::JournalWriter& journal, Nanoseconds duration);

    /// Sees the command out, and returns the status for Sonde to exit with.
    int conclude();

private:
    void handle_signals();
    bool is_over(Capture& engine, Nanoseconds now);
    void watch_stragglers(Nanoseconds now, Nanoseconds cpu_time);
    trace::UsageEvent final_usage(Nanoseconds counted, std::span<const uint32_t> live_pids);

    Command& command_;
    Signals& signals_;
    Feedback& feedback_;
    /// The time at which `duration` or a signal ends the recording.
    Nanoseconds deadline_ = INT64_MAX;
    bool was_signalled_ = false;
    bool timed_out_ = false;
    /// The last time and CPU time at which processes that outlive the command were seen working.
    std::optional<trace::UsageEvent> last_busy_;
    bool stragglers_idle_ = false;
    bool mentioned_stragglers_ = false;
};

}  // namespace sonde::record
