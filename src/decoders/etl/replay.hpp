#pragma once

#include "base/stream.hpp"
#include "journal/events.hpp"

/// Turns the logs of Event Tracing for Windows into events, on any system. The live engine and the
/// import of files both use it.
namespace sonde::etl {

/// A recording that Sonde has just made. Its times stay on the system's clock.
struct Live {
    /// What comes before its start is left out.
    journal::RecordingEvent recording;
    struct Root {
        uint32_t pid = 0;
        /// A time at which the process had that id.
        Nanoseconds time = 0;
    };
    /// Only these and the children that they start are kept; all if there is none.
    std::vector<Root> roots;
};

struct Options {
    /// Bits of journal::View.
    uint32_t views = 0;
    bool marks_switches = false;
    /// The CPU that the recorded binaries are for. The width of a log's pointers does not tell it.
    journal::Cpu cpu = journal::Cpu::kUnknown;
    /// A second log of the same time, as of user-mode providers. May be null.
    Input* user_log = nullptr;
    const Live* live = nullptr;
};

bool recognizes(std::string_view head);

Result<> replay(Input& input, const Options& options, journal::EventSink& sink);

}  // namespace sonde::etl
