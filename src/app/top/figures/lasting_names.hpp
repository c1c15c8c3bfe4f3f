#pragma once

#include "profile/building/builder.hpp"

namespace sonde::top {

/// As `profile::apply_symbols`, but each function has the same name in every period.
///
/// `apply_symbols` qualifies a name only as far as its namesakes in the same profile demand. Two
/// lambdas of one file that ran in different seconds would both be "<lambda>", and add up as one.
profile::Profile apply_lasting_names(profile::RawProfile raw_profile);

}  // namespace sonde::top
