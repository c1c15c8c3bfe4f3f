#pragma once

#include "profile/profile.hpp"

/// Files of Sonde 0.1.0, and those of other tools, hold some facts only as display text. This is
/// the one place that turns such text into types, and only readers of files call it.
namespace sonde::profile {

/// The facts in a title such as "perf, cycles at 1000 Hz, user only".
journal::Method migrate_method(std::string_view title);

/// Fills in what a file has not stated in fields: the method, the functions that stand for cuts,
/// and the frames that lack names.
void migrate_text(Profile& profile);

}  // namespace sonde::profile
