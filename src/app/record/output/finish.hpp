#pragma once

#include "app/record/options.hpp"
#include "app/record/output/journal_file.hpp"
#include "app/record/output/pushing.hpp"
#include "profile/profile.hpp"

namespace sonde::record {

struct Saved {
    profile::Profile profile;
    std::string path;
};

/// Turns a journal into the output, with symbols, and removes the journal once that is in place.
/// After a failure the journal is kept. `pushing` may be null, and the output empty.
Result<Saved> finish_recording(JournalFile& journal, const Options& options,
                               std::vector<tracking::HeldFile> held_files, const Pushing* pushing,
                               Feedback& feedback);

}  // namespace sonde::record
