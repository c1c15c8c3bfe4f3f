#pragma once

#include "journal/events.hpp"
#include "sonde/sonde.h"

namespace sonde::lib {

/// The state that a session passes to the next when the library's threads are restarted.
struct Handover {
    sonde_stats counts{};
    /// Without an output, the present period as a journal with names. The journal's own file in
    /// memory is closed when the threads leave.
    Buffer journal;

    /// Writes that period's events ahead of those of a new session, whose numbers for threads and
    /// modules they leave free. Returns the host's CPU time in that period.
    Result<journal::UsageEvent> replay(journal::EventSink& sink) const;
};

}  // namespace sonde::lib
