#pragma once

#include "formats/text/text.hpp"
#include "profile/listing/listing.hpp"

namespace sonde::formats {

/// Rows that start with a cost, as two shares of a function's total. All texts must be printable.
class CostTable {
public:
    /// Of the two shares, with the gap after them.
    static constexpr size_t kFiguresWidth = 17;

    CostTable(int64_t total, const TextOptions& options, Output& output)
        : total_(total), options_(options), out_(output) {}

    /// A line that has no figures, and is not cut.
    void line(std::string_view text) { out_ << text << "\n"; }
    void heading(std::string_view text);
    /// `remark` follows `text` in a fainter colour. What is too wide loses its end.
    void row(profile::CodeCost cost, std::string_view text, std::string_view remark = {});
    Result<> finish() { return out_.finish(); }

    /// Whether a cost has the share that the options ask for. At 0%, no cost at all has it too.
    bool is_significant(profile::CodeCost cost) const;

private:
    std::string share(int64_t amount) const;

    int64_t total_;
    TextOptions options_;
    TextWriter out_;
};

/// `text`, with spaces up to `width` characters.
std::string padded(std::string text, size_t width);

}  // namespace sonde::formats
