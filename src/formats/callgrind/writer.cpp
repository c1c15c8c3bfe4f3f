#include <algorithm>
#include <map>

#include "formats/callgrind/callgrind.hpp"
#include "profile/costs.hpp"
#include "profile/views.hpp"

namespace sonde::formats {
namespace {

using namespace profile;

/// The caller, the file and line in it, and the callee, or kNone for the line's own cost.
using Site = std::array<Index, 4>;

std::map<Site, int64_t> sum_sites(const Profile& profile, Index metric) {
    auto site_of = [&](Index stack, Index callee) {
        const Frame& frame = profile.frames[profile.stacks[stack].frame];
        Index file = frame.line != 0 ? frame.file : profile.functions[frame.function].file;
        return Site{frame.function, file, frame.line, callee};
    };
    std::map<Site, int64_t> costs;
    std::vector<int64_t> own = stack_weights(profile, metric);
    std::vector<int64_t> total = own;
    accumulate(profile.stacks, total);
    std::vector<uint32_t> open(profile.functions.size());
    auto enter = [&](Index stack, size_t /*depth*/) {
        Index function = profile.function_of(stack);
        // Readers add up a function's calls, so one into a function that is open costs nothing.
        bool is_outermost = open[function]++ == 0;
        if (total[stack] == 0) return false;
        if (own[stack] != 0) costs[site_of(stack, kNone)] += own[stack];
        if (Index parent = profile.stacks[stack].parent; parent != kNone && is_outermost)
            costs[site_of(parent, function)] += total[stack];
        return true;
    };
    Children(profile.stacks).visit(enter, [&](Index stack) { open[profile.function_of(stack)]--; });
    return costs;
}

/// The format's compression, which also keeps a name from being taken for a number in brackets.
class Names {
public:
    std::string operator()(std::string_view name) {
        Index known = names_.size();
        Index number = names_.intern(name.empty() ? "???" : name);
        return number < known ? format("({})\n", number)
                              : format("({}) {}\n", number, printable(names_[number]));
    }

private:
    StringTable names_;
};

}  // namespace

Result<> write_callgrind(const Profile& profile, Index metric, Output& output) {
    constexpr std::array<std::string_view, 3> kEvents{"Nanoseconds", "Bytes", "Count"};
    std::map<Site, int64_t> costs = sum_sites(profile, metric);
    int64_t total = 0;
    for (const auto& [site, cost] : costs) total += site[3] == kNone ? cost : 0;
    TextWriter out(output);
    out << format("# callgrind format\nversion: 1\ncreator: Sonde\ncmd: {}\n",
                  printable(title_of(profile)))
        << format("desc: Metric: {}\npositions: line\nevents: {}\nsummary: {}\n",
                  printable(profile.metrics[metric].name),
                  kEvents[raw(profile.metrics[metric].unit)], total);
    Names objects;
    Names files;
    Names functions;
    auto describe = [&](Index index, std::string_view prefix) {
        const Function& function = profile.functions[index];
        out << prefix << "ob="
            << objects(function.library != kNone ? profile.libraries[function.library].path : "");
        out << (prefix.empty() ? "fl=" : "cfi=") << files(profile.strings[function.file]);
        out << prefix << "fn=" << functions(profile.strings[function.name]);
    };
    Index current = kNone;
    Index current_file = 0;
    for (const auto& [site, cost] : costs) {
        auto [caller, file, line, callee] = site;
        if (std::exchange(current, caller) != caller) {
            out << "\n";
            describe(caller, "");
            current_file = profile.functions[caller].file;
        }
        if (std::exchange(current_file, file) != file) out << "fi=" << files(profile.strings[file]);
        if (callee != kNone) {
            describe(callee, "c");
            out << "calls=1 0\n";
        }
        out << format("{} {}\n", line, cost);
    }
    return out.finish();
}

}  // namespace sonde::formats
