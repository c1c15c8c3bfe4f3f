#pragma once

#include "base/stream.hpp"
#include "profile/profile.hpp"

namespace sonde::formats {

constexpr size_t kMaxCollapsedLine = 64 * kMiB;

/// One line for each distinct stack of function names, in order of names: "root;...;leaf COUNT".
/// COUNT is in sampling intervals. A semicolon within a name becomes a colon. A stack that is too
/// long for a line is cut at its root.
Result<> write_collapsed(const profile::Profile& profile, Index metric, Output& output);

/// `is_whole` if the file has nothing after `head`.
bool looks_like_collapsed(std::string_view head, bool is_whole);
Result<profile::Profile> read_collapsed(Input& input);

}  // namespace sonde::formats
