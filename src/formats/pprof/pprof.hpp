#pragma once

#include "base/stream.hpp"
#include "profile/profile.hpp"

/// pprof's profile.proto, before compression. docs/reports.md lists what Sonde adds to it.
namespace sonde::formats {

/// Writes every metric, with `metric` as the default. Equal samples of a thread are summed, so
/// their times are not kept.
Result<> write_pprof(const profile::Profile& profile, Index metric, Output& output);

/// The same for a server that makes a series of each sample type, so no type is added to count the
/// samples. The last metric is the default, and `first_comment` precedes Sonde's usual ones.
Result<> write_pprof_upload(const profile::Profile& profile, std::string_view first_comment,
                            Output& output);

/// The format has no signature, so this tells whether the start of a file could be one.
bool looks_like_pprof(Bytes head);
Result<profile::Profile> read_pprof(Input& input);

}  // namespace sonde::formats
