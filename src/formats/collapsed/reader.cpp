#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/lines.hpp"
#include "formats/collapsed/collapsed.hpp"
#include "profile/migration.hpp"

namespace sonde::formats {
namespace {

using namespace profile;

constexpr size_t kMaxNodes = 32'000'000;
constexpr std::string_view kSpace = " \t";

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
    return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

struct Line {
    std::string_view stack;
    double count = 0;
};

std::optional<Line> parse_line(std::string_view text) {
    size_t split = text.find_last_of(kSpace);
    if (split == std::string_view::npos) return std::nullopt;
    Line line{trimmed(text.substr(0, split))};
    auto [end, error] =
        std::from_chars(text.data() + split + 1, text.data() + text.size(), line.count);
    if (end != text.data() + text.size() || error != std::errc() || !std::isfinite(line.count))
        return std::nullopt;
    return line;
}

/// As Brendan Gregg's scripts mark them.
Category category_by_suffix(std::string_view name) {
    if (name.ends_with("_[k]")) return Category::kKernel;
    if (name.ends_with("_[j]")) return Category::kJit;
    return name.starts_with('[') ? Category::kOther : Category::kUser;
}

class Reader {
public:
    Result<> add(std::string_view text) {
        text = trimmed(text);
        if (text.empty()) return {};
        auto line = parse_line(text);
        if (!line && text.starts_with('#')) return {};
        if (!line) return fail("it does not end in a space and a count");
        if (line->count < 0 || line->count > static_cast<double>(kMaxAmount))
            return fail("its count is negative or too large");
        if (static_cast<size_t>(std::ranges::count(line->stack, ';')) >= kMaxStackDepth)
            return fail("it has a stack of over {} frames", with_commas(kMaxStackDepth));
        Index stack = kNone;
        for (std::string_view rest = line->stack; !rest.empty();)
            stack = stacks_.intern({stack, frame_named(take_until(rest, ';'))});
        if (stacks_.size() > kMaxNodes)
            return fail("the stacks so far have over {} distinct frames", with_commas(kMaxNodes));
        counts_.resize(stacks_.size());
        counts_[stack] += line->count;
        return {};
    }

    Result<Profile> finish() {
        bool is_whole =
            std::ranges::all_of(counts_, [](double count) { return count == std::round(count); });
        int scale = is_whole ? 1 : 1000;
        profile_.metrics = {{is_whole ? "samples" : "thousandths", scale, Metric::Unit::kCount}};
        profile_.stacks = stacks_.release();
        profile_.processes.emplace_back();
        Samples& samples = profile_.threads.emplace_back().samples;
        samples.values.resize(1);
        for (Index stack = 0; stack < counts_.size(); stack++) {
            double count = counts_[stack];
            if (count == 0) continue;
            samples.time.push_back(0);
            samples.stack.push_back(stack);
            samples.values[0].push_back(
                std::llround(std::min(count * scale, 2 * static_cast<double>(kMaxAmount))));
            samples.counts.push_back(
                static_cast<uint32_t>(std::clamp<double>(count, 1, UINT32_MAX)));
        }
        migrate_text(profile_);
        SONDE_TRY(check_limits(profile_));
        return std::move(profile_);
    }

private:
    /// Each function has one frame.
    Index frame_named(std::string_view name) {
        if (name.empty()) name = "[unnamed]";
        Index function = profile_.functions.intern({profile_.strings.intern(name)});
        if (function == profile_.frames.size())
            profile_.frames.push_back({.function = function, .category = category_by_suffix(name)});
        return function;
    }

    Profile profile_;
    Interned<Stack> stacks_;
    std::vector<double> counts_;
};

}  // namespace

bool looks_like_collapsed(std::string_view head, bool is_whole) {
    if (head.find('\0') != std::string_view::npos) return false;
    head = without_byte_order_mark(head);
    while (!head.empty()) {
        size_t end = std::min(head.find_first_of("\r\n"), head.size());
        std::string_view line = trimmed(head.substr(0, end));
        if (end == head.size() && !is_whole) return line.find(';') != std::string_view::npos;
        if (parse_line(line)) return true;
        if (!line.empty() && !line.starts_with('#')) return false;
        head.remove_prefix(std::min(end + 1, head.size()));
    }
    return !is_whole;
}

Result<Profile> read_collapsed(Input& input) {
    Reader reader;
    SONDE_TRY(read_lines(input, kMaxCollapsedLine,
                         [&](std::string_view line) { return reader.add(line); }));
    return reader.finish();
}

}  // namespace sonde::formats
