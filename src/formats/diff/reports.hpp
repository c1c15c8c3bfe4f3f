#pragma once

#include "formats/text/text.hpp"
#include "profile/diff/comparison.hpp"

namespace sonde::diff {

Result<> write_table(const Differences& differences, const formats::TextOptions& options,
                     Output& output);
/// docs/diff.md lists its keys.
Result<> write_json(const Differences& differences, const formats::TextOptions& options,
                    Output& output);
/// An SVG of two flame graphs: one coloured by the changes of amount, and one by those of share.
Result<> write_flames(const Comparison& comparison, const Differences& differences,
                      const formats::TextOptions& options, Output& output);

/// The total's change, and what noise was allowed for.
std::vector<std::string> summarize(const Differences& differences);
/// The subject of a sentence, such as "a growth of 7.5% of the old total".
std::string describe(const Regression& regression);

}  // namespace sonde::diff
