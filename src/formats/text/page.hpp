#pragma once

#include "formats/text/text.hpp"

namespace sonde::formats {

constexpr std::string_view kBold = "1";
constexpr std::string_view kFaint = "2";
constexpr std::string_view kRed = "31";
constexpr std::string_view kGreen = "32";
/// In one of those styles, if the options allow colour.
std::string styled(const TextOptions& options, std::string_view code, std::string_view text);
/// The headings of amounts, by unit.
constexpr std::array<std::string_view, 3> kAmounts{"Time", "Size", "Count"};

/// The layout that the text reports share: columns of figures, then a label.
class Page {
public:
    Page(const profile::Profile& profile, const TextOptions& options, Output& output);

    /// `first` and `second` title the two shares of each row. An empty profile gets none.
    void heading(std::string_view first, std::string_view second, std::string_view label);
    /// Shows `first` as a share and as an amount, then `second` as a share. Escapes the texts.
    void row(int64_t first, std::optional<int64_t> second, std::string_view label,
             std::string_view remark = {});
    /// Says how many rows the limit left out, if any.
    void omitted(size_t rows, std::string_view noun);
    Result<> finish() { return out_.finish(); }

    /// How many of `rows` the limit allows.
    size_t limited(size_t rows) const;
    bool is_significant(int64_t weight) const;

private:
    const profile::Metric& metric() const { return profile_.metrics[options_.metric]; }
    std::string share(int64_t weight) const;

    const profile::Profile& profile_;
    TextOptions options_;
    TextWriter out_;
    int64_t total_ = 0;
};

}  // namespace sonde::formats
