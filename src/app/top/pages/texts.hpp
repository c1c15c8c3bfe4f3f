#pragma once

#include <span>
#include <string>
#include <vector>

/// The view's longer texts.
namespace sonde::top {

/// The most needed come first, since a narrow terminal cuts the line.
constexpr std::string_view kMainKeys =
    "? help  q quit  s save  Enter open  / filter  t threads  r range  Space pause  o order  "
    "p processes  f functions";

/// One paragraph for each key.
std::vector<std::string> help_text(bool has_command);

/// Breaks paragraphs into lines of at most `width` bytes, between words where possible.
std::vector<std::string> wrap(std::span<const std::string> paragraphs, size_t width);

/// Such as "lost, cut": the words before the colon in the lines of a summary that put its figures
/// in doubt.
std::string kinds_of_remarks(std::span<const std::string> summary);

}  // namespace sonde::top
