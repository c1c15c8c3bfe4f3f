#include <algorithm>
#include <numeric>

#include "formats/collapsed/collapsed.hpp"
#include "profile/costs.hpp"
#include "profile/namesakes.hpp"

namespace sonde::formats {
namespace {

void write_line(std::string_view stack, int64_t count, TextWriter& out) {
    // The rest is for the count and for the mark of a cut.
    constexpr size_t kLongest = kMaxCollapsedLine - kKiB;
    if (stack.size() > kLongest) {
        stack.remove_prefix(std::min(stack.find(';', stack.size() - kLongest), stack.size()));
        out << profile::Cut::of(journal::WalkEnd::kTooManyFrames).function_name();
    }
    out << stack << " " << std::to_string(count) << "\n";
}

}  // namespace

Result<> write_collapsed(const profile::Profile& profile, Index metric, Output& output) {
    StringTable names;
    std::vector<Index> name_of;
    for (const std::string& distinct : names_across_libraries(profile)) {
        std::string name = printable(distinct);
        std::ranges::replace(name, ';', ':');
        name_of.push_back(names.intern(name.empty() ? "[unnamed]" : name));
    }
    auto tree =
        profile::CallTree::of(profile, metric, [&](Index function) { return name_of[function]; });
    profile::Children children(tree.nodes, [&](Index a, Index b) {
        return names[tree.nodes[a].frame] < names[tree.nodes[b].frame];
    });

    // Rounding the running sum, not each line, keeps the total right when weights are fractions.
    int64_t interval = profile.metrics[metric].interval;
    int64_t carried = interval / 2;
    TextWriter out(output);
    std::string path;
    std::vector<size_t> lengths;
    children.visit([&](Index node, size_t depth) {
        lengths.resize(depth);
        path.resize(depth == 0 ? 0 : lengths.back());
        path.append(depth == 0 ? "" : ";").append(names[tree.nodes[node].frame]);
        lengths.push_back(path.size());
        carried += tree.self[node];
        if (carried >= interval) write_line(path, carried / interval, out);
        carried %= interval;
        return true;
    });
    return out.finish();
}

}  // namespace sonde::formats
