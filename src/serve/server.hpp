#pragma once

#include "base/feedback.hpp"
#include "profile/profile.hpp"
#include "serve/listener.hpp"
#include "symbols/options.hpp"

namespace sonde::serve {

struct Options {
    Endpoint endpoint;
    bool opens_browser = true;
    std::vector<std::string> source_folders;
    symbols::Options symbols;
    Index metric = 0;
    /// The profile comes from a file, which anyone may have written.
    bool is_loaded = false;
    /// Gets the viewer's address, once that works.
    std::function<void(const std::string&)> on_ready;
};

/// Serves the viewer, and the profile and its symbols for the Firefox Profiler, until Ctrl-C. A
/// user who has become root, as with sudo, gets the process back for good.
Result<> serve(profile::Profile& profile, const Options& options, Feedback& feedback);

}  // namespace sonde::serve
