#pragma once

#include "app/record/options.hpp"
#include "app/top/terminal/stand_in.hpp"

/// What passes between the recorder and the view's process.
namespace sonde::top {

/// The first byte of each packet that the recorder sends. Text may follow. Once the recorder sends
/// no more, the view's process shows the remaining output, and exits.
enum class Message : uint8_t {
    kOpen,      // Sampling has begun.
    kPeriod,    // The tray holds a period. The view empties it.
    kNote,      // With a message for the user.
    kEnd,       // No more periods will come. With the reason.
    kClose,     // A signal has ended the view.
    kStop,      // Sonde is about to stop. The view answers once it has restored the terminal.
    kContinue,  // Sonde runs again.
};
constexpr size_t kLongestMessage = 4 * kKiB;

/// What both processes have.
struct Shared {
    const record::Options& options;
    Nanoseconds window = 0;
    /// Whether the view's process prints Sonde's messages, since standard error is the terminal.
    bool prints_notes = false;
    Terminal terminal;
    StandIn stand_in;
    /// A file in memory for the journal of one period, with its symbols.
    File tray;
};

}  // namespace sonde::top
