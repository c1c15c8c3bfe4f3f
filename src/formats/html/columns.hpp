#pragma once

#include "base/json_writer.hpp"

namespace sonde::formats::html {

/// Writes `size` numbers in the packed form that viewer/data/columns.js reads. It asks for each
/// value once, in order. Values beyond what JavaScript can add up exactly are clamped.
void write_column(JsonWriter& json, size_t size, const std::function<int64_t(size_t)>& value_at);

}  // namespace sonde::formats::html
