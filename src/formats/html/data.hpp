#pragma once

#include "formats/html/html.hpp"

namespace sonde::formats::html {

/// The profile as the JSON that viewer/data/data.js describes.
Result<> write_data(const profile::Profile& profile, const ViewerOptions& options, Output& output);

}  // namespace sonde::formats::html
