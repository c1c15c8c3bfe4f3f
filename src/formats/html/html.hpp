#pragma once

#include "base/json_writer.hpp"
#include "formats/text/text.hpp"

namespace sonde::formats {

struct ViewerOptions {
    /// The metric to show first.
    Index metric = 0;
    /// The address of the profile in the Firefox Profiler, if it has one.
    std::string link;
    /// Adds members to the page's data. It gets the profile's row of each of the page's functions,
    /// or kNone for a function that only the page has.
    std::function<void(JsonWriter&, std::span<const Index> functions)> write_more;
};

/// The viewer with the profile in it: one page that makes no request. It has the text of the
/// profile's `sources`.
Result<> write_viewer(const profile::Profile& profile, const ViewerOptions& options,
                      Output& output);

inline Result<> write_html(const profile::Profile& profile, Index metric, Output& output) {
    return write_viewer(profile, {.metric = metric}, output);
}

}  // namespace sonde::formats
