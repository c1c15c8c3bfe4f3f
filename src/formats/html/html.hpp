#pragma once

#include "formats/text/text.hpp"

namespace sonde::formats {

/// The viewer with the profile in it: one page that makes no request. It has the text of the
/// profile's `sources`, and a link to the Firefox Profiler if `link` is not empty.
Result<> write_viewer(const profile::Profile& profile, Index metric, std::string_view link,
                      Output& output);

inline Result<> write_html(const profile::Profile& profile, Index metric, Output& output) {
    return write_viewer(profile, metric, "", output);
}

}  // namespace sonde::formats
