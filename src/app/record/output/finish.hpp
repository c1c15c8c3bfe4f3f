#pragma once

#include "app/record/options.hpp"
#include "app/record/output/journal_file.hpp"
#include "app/record/output/pushing.hpp"
#include "session/finishing.hpp"
#include "tracking/module.hpp"

namespace sonde::record {

struct Saved {
    profile::Profile profile;
    std::string path;
};

/// A symbolizer that reads debug info, also from `held_files` that have been deleted. `options`
/// must outlive it.
session::Symbolizer make_symbolizer(const Options& options,
                                    std::vector<tracking::HeldFile> held_files);

/// Saves a profile that has no journal, and replaces no file. Returns its path, which has a number
/// if the output's name is taken. That name must not be a journal's.
Result<std::string> save_as_new_file(profile::Profile& profile, const Options& options);

/// Finishes a journal for the command's destinations, and removes it once the output is in place.
/// After a failure the journal is kept. `pushing` may be null, and the output empty.
Result<Saved> finish_recording(JournalFile& journal, const Options& options,
                               const session::Symbolizer& symbolizer, const Pushing* pushing,
                               Feedback& feedback);

}  // namespace sonde::record
