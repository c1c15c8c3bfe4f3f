#pragma once

#include "formats/text/text.hpp"
#include "profile/diff/comparison.hpp"

/// The words that the table and the flame graphs share.
namespace sonde::diff {

std::string amount_text(const profile::Metric& metric, double amount);
/// "+12.5%", "14x" or "new".
std::string ratio_text(const Change& change);
/// What to call each of `differences.functions`.
std::vector<std::string> shown_names(const Differences& differences,
                                     const formats::TextOptions& options);

}  // namespace sonde::diff
