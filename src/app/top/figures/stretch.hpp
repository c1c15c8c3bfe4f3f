#pragma once

#include "base/stream.hpp"
#include "profile/profile.hpp"

namespace sonde::top {

/// The profile of a stretch of one recording, in a form that can be added to other stretches of it.
///
/// Its functions' names do not depend on which other functions it has. Call
/// `profile::qualify_by_file` on it to give it the names that a report would show.
struct Stretch {
    profile::Profile profile;
    /// Beside the profile's processes and threads: numbers that stay the same for the whole
    /// recording, and that no other gets, as a pid might.
    std::vector<uint64_t> process_ids;
    std::vector<uint64_t> thread_ids;
};

/// Reads the journal of one period, which holds its own symbols.
Result<Stretch> read_stretch(Input& journal);

Stretch copy_of(const Stretch& stretch);

}  // namespace sonde::top
