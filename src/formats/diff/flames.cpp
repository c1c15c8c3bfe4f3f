#include <algorithm>
#include <cmath>

#include "formats/diff/reports.hpp"
#include "formats/diff/wording.hpp"
#include "formats/svg/svg.hpp"
#include "formats/text/page.hpp"

namespace sonde::diff {
namespace {

/// From blue through grey to red, as `strength` goes from -1 to 1.
uint32_t color_of(double strength) {
    constexpr uint32_t kGrey = 0xe6e6e6;
    uint32_t full = strength > 0 ? 0xf4503c : 0x4c8ef0;
    uint32_t color = 0;
    for (int shift : {0, 8, 16})
        color |= static_cast<uint32_t>(
                     std::lerp(kGrey >> shift & 255, full >> shift & 255, std::abs(strength)))
                 << shift;
    return color;
}

/// A change within the noise gets only a tinge, and the least of the others is far stronger.
double strength_of(const Change& change) {
    constexpr double kStrongestNoise = 0.1;
    constexpr double kWeakestChange = 0.3;
    double part = change.growth() / std::max({change.before, change.after, 1e-12});
    if (!change.exceeds_noise) return kStrongestNoise * part;
    return std::copysign(std::lerp(kWeakestChange, 1.0, std::abs(part)), part);
}

/// The change that colours a box. A function's change may be spread over many stacks, each too
/// small to prove anything, so its boxes that moved the same way stand for it.
const Change& telling_change(const Change& stack, const Change& function) {
    bool stands_for_function = function.exceeds_noise && stack.growth() * function.growth() > 0;
    return !stack.exceeds_noise && stands_for_function ? function : stack;
}

std::string_view verdict_on(const Change& stack, const Change& telling) {
    return stack.exceeds_noise     ? "beyond the noise"
           : telling.exceeds_noise ? "beyond the noise with the function's other stacks"
                                   : "within the noise";
}

}  // namespace

Result<> write_flames(const Comparison& comparison, const Differences& differences,
                      const formats::TextOptions& options, Output& output) {
    // A box takes the larger of its two sizes, so that both what has gone and what is new show.
    profile::CallTree widths = comparison.tree(Side::kNew);
    std::vector<int64_t> before = comparison.tree(Side::kOld).self;
    for (size_t node = 0; node < before.size(); node++)
        widths.self[node] = std::max(before[node], widths.self[node]);
    std::vector<StackChange> stacks = comparison.judge_stacks();

    // A function that has no time of its own has no row among the differences.
    Differences all = differences;
    Interned<std::string, std::string_view> listed;
    std::vector<size_t> rows;
    auto list = [&](size_t row) {
        if (listed.intern(all.functions[row].name) == rows.size()) rows.push_back(row);
    };
    for (size_t row = 0; row < all.functions.size(); row++) list(row);
    for (const profile::Stack& node : widths.nodes) {
        if (listed.find(comparison.name(node.frame)) != kNone) continue;
        all.functions.push_back({comparison.name(node.frame)});
        list(all.functions.size() - 1);
    }
    std::vector<std::string> labels = shown_names(all, options);

    auto describer = [&](bool is_share) {
        return [&, is_share](Index node, int64_t /*weight*/) {
            const std::string& name = comparison.name(widths.nodes[node].frame);
            size_t row = rows[listed.find(name)];
            const FunctionChange& function = all.functions[row];
            const Change& change = is_share ? stacks[node].share : stacks[node].amount;
            const Change& telling =
                telling_change(change, is_share ? function.share : function.amount);
            std::string figures =
                is_share
                    ? format("{:.2f}% to {:.2f}%, {:+.2f} points", 100 * change.before,
                             100 * change.after, 100 * change.growth())
                    : format("{} to {}, {}", amount_text(differences.metric, change.before),
                             amount_text(differences.metric, change.after), ratio_text(change));
            return formats::FlameGraph::Box{name, labels[row],
                                            format("{}, {}", figures, verdict_on(change, telling)),
                                            color_of(strength_of(telling)), telling.exceeds_noise};
        };
    };
    std::string key =
        "Red grew and blue shrank, with their callees. Pale boxes are within the noise. Each stack "
        "is as wide as on its larger side.";
    return write_flame_graphs(
        std::array{
            formats::FlameGraph{format("{}: {}", formats::kAmounts[raw(differences.metric.unit)],
                                       summarize(differences)[0]),
                                key, &widths, describer(false)},
            formats::FlameGraph{"Share of the total", key, &widths, describer(true)}},
        output);
}

}  // namespace sonde::diff
