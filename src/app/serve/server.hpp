#pragma once

#include "app/serve/listener.hpp"
#include "base/feedback.hpp"
#include "base/stream.hpp"
#include "debuginfo/options.hpp"
#include "profile/profile.hpp"

namespace sonde::serve {

struct Options {
    Endpoint endpoint;
    bool opens_browser = true;
    std::vector<std::string> source_folders;
    debuginfo::Options symbols;
    Index metric = 0;
    /// The profile comes from a file, which anyone may have written.
    bool is_loaded = false;
    /// If given, it writes the only page that is served, and the profile is not used.
    std::function<Result<>(Output&)> write_page;
    /// Gets the viewer's address, once that works.
    std::function<void(const std::string&)> on_ready;
};

/// Serves the viewer, and the profile and its symbols for the Firefox Profiler, until Ctrl-C. A
/// user who has become root, as with sudo, gets the process back for good.
Result<> serve(profile::Profile& profile, const Options& options, Feedback& feedback);

}  // namespace sonde::serve
