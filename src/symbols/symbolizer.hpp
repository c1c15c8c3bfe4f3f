#pragma once

#include "base/feedback.hpp"
#include "profile/builder.hpp"
#include "trace/module.hpp"

namespace sonde::symbols {

struct Options {
    /// Searched for debug files before the system's folder.
    std::vector<std::string> symbol_folders;
    /// Binaries that the recorder kept open, which serve even if they have since been deleted.
    std::vector<trace::HeldFile> held_files;
};

/// Gives symbols to each library that has none yet: each distinct address once, in one batch for
/// each library. It cannot fail; what has no name comes with a warning that says why.
void symbolicate(profile::RawProfile& raw_profile, const Options& options, Feedback& feedback);

/// Looks again at each binary for which a named profile has no lines, as when libsonde wrote it.
/// What is not found keeps its name, with a warning.
void add_lines(profile::Profile& profile, const Options& options, Feedback& feedback);

}  // namespace sonde::symbols
