#include <algorithm>
#include <numeric>

#include "formats/svg/svg.hpp"
#include "formats/text/names/names.hpp"
#include "profile/views.hpp"

namespace sonde::formats {
namespace {

using namespace profile;

constexpr double kWidth = 1200;
constexpr double kMargin = 10;
constexpr double kNarrowest = 0.1;
/// One sample's tall tower would otherwise make the picture many screens high.
constexpr size_t kShallow = 40;
constexpr double kNarrowestDeep = 6;
constexpr double kCharacterWidth = 7.3;
constexpr size_t kRowHeight = 17;
constexpr size_t kHeadHeight = 54;

std::string escaped(std::string_view text) {
    std::string safe;
    for (char character : printable(text)) {
        constexpr std::string_view kSpecial = "<>&\"'";
        if (kSpecial.find(character) == std::string_view::npos) {
            safe += character;
        } else {
            safe += format("&#{};", int{character});
        }
        // XML forbids U+FFFE and U+FFFF.
        if (safe.ends_with("\xef\xbf\xbe") || safe.ends_with("\xef\xbf\xbf")) safe.back() = '\xbd';
    }
    return safe;
}

std::string fitted(std::string_view name, double width) {
    auto length = static_cast<size_t>(std::max((width - 6) / kCharacterWidth, 0.0));
    constexpr size_t kShortestCut = 3;
    std::string text = printable(name);
    return length < kShortestCut && count_characters(text) > length ? ""
                                                                    : fitted_name(text, length);
}

struct Layout {
    struct Place {
        Index node;
        size_t depth;
        double x;
        double width;
    };
    std::vector<int64_t> weights;
    std::vector<Place> places;
    size_t rows = 0;

    size_t height() const { return kHeadHeight + (rows + 1) * kRowHeight; }
};

Layout lay_out(const CallTree& tree) {
    Layout layout{tree.self};
    std::vector<int64_t>& weights = layout.weights;
    double scale = (kWidth - 2 * kMargin) /
                   std::max(std::accumulate(weights.begin(), weights.end(), 0.0), 1.0);
    accumulate(tree.nodes, weights);
    // Where the next box of each depth begins.
    std::vector<double> next{kMargin};
    Children(tree.nodes, [&](Index a, Index b) {
        return std::pair(-weights[a], a) < std::pair(-weights[b], b);
    }).visit([&](Index node, size_t depth) {
        double width = scale * static_cast<double>(weights[node]);
        if (width < (depth < kShallow ? kNarrowest : kNarrowestDeep) || depth == kMaxFlameDepth)
            return false;
        layout.places.push_back({node, depth, next[depth], width});
        layout.rows = std::max(layout.rows, depth + 1);
        next.resize(depth + 2);
        next[depth + 1] = next[depth];
        next[depth] += width;
        return true;
    });
    return layout;
}

void draw(const FlameGraph& graph, const Layout& layout, size_t top, TextWriter& out) {
    out << format(R"(<text x="10" y="{}" font-size="16" font-weight="bold">{}</text>)", top + 24,
                  escaped(fitted(graph.title, kWidth * 3 / 4)))
        << format(R"(<text x="10" y="{}" fill="#555">{}</text>)", top + 43, escaped(graph.subtitle))
        << "\n";
    for (auto [node, depth, x, width] : layout.places) {
        FlameGraph::Box box = graph.describe(node, layout.weights[node]);
        size_t y = top + kHeadHeight + depth * kRowHeight;
        out << format(R"(<g><title>{} ({})</title>)", escaped(box.name), escaped(box.remark))
            << format(R"(<rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" fill="#{:06x}"{}/>)", x,
                      y, width > 2 ? width - 0.5 : width, kRowHeight - 1, box.color,
                      box.is_marked && width > 2 ? R"( stroke="#222" stroke-width="0.5")" : "");
        if (std::string label = fitted(box.label, width); !label.empty())
            out << format(R"(<text x="{:.2f}" y="{}">{}</text>)", x + 3, y + 12, escaped(label));
        out << "</g>\n";
    }
}

uint32_t color_of(Category category, std::string_view name) {
    constexpr std::array<uint32_t, 6> kColors{0xcfd3d9, 0xf8c163, 0xf59a7c,
                                              0x94d28c, 0x9cc4f2, 0xf48fb1};
    // Each name has a shade of its own, so that neighbours differ.
    return kColors[raw(category)] + static_cast<uint32_t>(hash_of(name) % 6) * 0x000402;
}

}  // namespace

Result<> write_flame_graphs(std::span<const FlameGraph> graphs, Output& output) {
    std::vector<Layout> layouts;
    size_t height = 0;
    for (const FlameGraph& graph : graphs)
        height += layouts.emplace_back(lay_out(*graph.tree)).height();
    TextWriter out(output);
    out << format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
        R"(font-family="monospace" font-size="12">)"
        "\n"
        R"(<rect width="100%" height="100%" fill="#fff"/>)"
        "\n",
        kWidth, height);
    for (size_t i = 0, top = 0; i < graphs.size(); top += layouts[i++].height())
        draw(graphs[i], layouts[i], top, out);
    out << "</svg>\n";
    return out.finish();
}

Result<> write_svg(const Profile& profile, const TextOptions& options, Output& output) {
    Index metric = options.metric;
    std::vector<std::string> labels = shown_names(profile, options);
    CallTree tree = CallTree::of(profile, metric, [](Index function) { return function; });
    std::vector<Category> categories(profile.functions.size(), Category::kWaiting);
    for (const Frame& frame : profile.frames) {
        if (frame.category != Category::kWaiting) categories[frame.function] = frame.category;
    }
    double total = std::accumulate(tree.self.begin(), tree.self.end(), 0.0);
    std::vector<int64_t> running;
    if (Index cpu = profile.metric_named("cpu");
        cpu != kNone && profile.metrics[metric].name == "wall")
        running = CallTree::of(profile, cpu, [](Index function) { return function; }).self;
    auto describe = [&](Index node, int64_t weight) {
        Index function = tree.nodes[node].frame;
        const std::string& name = profile.function_name(function);
        bool waits = !running.empty() && tree.self[node] - running[node] > weight / 2;
        return FlameGraph::Box{name, labels[function],
                               format("{}, {:.2f}%", profile.metrics[metric].text(weight),
                                      100 * static_cast<double>(weight) / total),
                               color_of(waits ? Category::kWaiting : categories[function], name)};
    };
    return write_flame_graphs(
        std::array{FlameGraph{title_of(profile), summarize(profile, metric)[0], &tree, describe}},
        output);
}

}  // namespace sonde::formats
