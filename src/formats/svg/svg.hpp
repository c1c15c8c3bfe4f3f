#pragma once

#include <functional>

#include "formats/text/text.hpp"
#include "profile/costs.hpp"

namespace sonde::formats {

/// One flame graph, with its roots at the top.
struct FlameGraph {
    struct Box {
        /// The full one, for the tooltip.
        std::string_view name;
        /// What the box reads, as far as it fits.
        std::string_view label;
        /// Follows the name in the tooltip.
        std::string remark;
        uint32_t color = 0;
        /// It gets an outline.
        bool is_marked = false;
    };
    std::string title;
    std::string subtitle;
    /// Its own weights give the widths.
    const profile::CallTree* tree = nullptr;
    /// Gets a node and the weight of its subtree.
    std::function<Box(Index node, int64_t weight)> describe;
};

/// A picture without scripts, one graph below the other. Very narrow boxes, and those more than
/// kMaxFlameDepth from their root, are left out.
Result<> write_flame_graphs(std::span<const FlameGraph> graphs, Output& output);
constexpr size_t kMaxFlameDepth = 2048;

Result<> write_svg(const profile::Profile& profile, const TextOptions& options, Output& output);

}  // namespace sonde::formats
