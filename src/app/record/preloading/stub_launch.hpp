#pragma once

#include "app/record/options.hpp"
#include "base/feedback.hpp"
#include "engines/stub/segments.hpp"

namespace sonde::record {

/// All that must be there before a command with the stub starts.
struct StubLaunch {
    engines::stub::Segments segments;
    /// The nearest to the rate that timers can do; 0 for the rate 0.
    Nanoseconds interval = 0;
    /// The stub, where LD_PRELOAD cannot express its own path.
    File library;
};

/// Adds to `words` the variables that make the command load the stub. Fails, with the reason, for
/// a command that is static, setuid or built for another libc.
Result<StubLaunch> prepare_stub(std::vector<std::string>& words, const Options& options,
                                Feedback& feedback);

}  // namespace sonde::record
