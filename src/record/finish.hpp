#pragma once

#include "profile/profile.hpp"
#include "record/journal_file.hpp"
#include "record/options.hpp"
#include "record/pushing.hpp"

namespace sonde::record {

struct Saved {
    profile::Profile profile;
    std::string path;
};

/// Turns a journal into the output, with symbols, and removes the journal once that is in place.
/// After a failure the journal is kept. `pushing` may be null, and the output empty.
Result<Saved> finish_recording(JournalFile& journal, const Options& options,
                               std::vector<trace::HeldFile> held_files, const Pushing* pushing,
                               Feedback& feedback);

}  // namespace sonde::record
