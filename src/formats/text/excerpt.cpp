#include "formats/text/excerpt.hpp"

#include <algorithm>
#include <numeric>

namespace sonde::formats {
namespace {

/// Some rows of a table. They keep their order, which breaks ties in reports.
class UsedRows {
public:
    /// False if it is kNone, or has been added before.
    bool add(Index row) { return row != kNone && places_.try_emplace(row).second; }
    /// Gives the rows their new places, and returns the old ones.
    std::vector<Index> settle() {
        std::vector<Index> rows;
        rows.reserve(places_.size());
        for (const auto& [row, place] : places_) rows.push_back(row);
        std::ranges::sort(rows);
        for (Index place = 0; place < rows.size(); place++) places_[rows[place]] = place;
        return rows;
    }
    Index place_of(Index row) const { return row == kNone ? kNone : places_.at(row); }

private:
    HashMap<Index, Index> places_;
};

}  // namespace

profile::Profile excerpt(const profile::Profile& whole, std::span<const Index> threads,
                         std::span<const std::string> names) {
    UsedRows stacks;
    UsedRows frames;
    UsedRows functions;
    UsedRows libraries;
    for (Index thread : threads) {
        for (Index leaf : whole.threads[thread].samples.stack) {
            for (Index stack = leaf; stacks.add(stack); stack = whole.stacks[stack].parent) {
                if (frames.add(whole.stacks[stack].frame) &&
                    functions.add(whole.function_of(stack)))
                    libraries.add(whole.functions[whole.function_of(stack)].library);
            }
        }
    }

    profile::Profile part{.metrics = whole.metrics};
    auto text = [&](Index string) { return part.strings.intern(whole.strings[string]); };
    for (Index row : libraries.settle()) part.libraries.push_back(whole.libraries[row]);
    std::vector<Index> new_functions;
    for (Index row : functions.settle()) {
        const profile::Function& function = whole.functions[row];
        Index name = names.empty() ? text(function.name) : part.strings.intern(names[row]);
        new_functions.push_back(part.functions.intern(
            {name, libraries.place_of(function.library), text(function.file)}));
    }
    for (Index row : frames.settle()) {
        profile::Frame& frame = part.frames.emplace_back(whole.frames[row]);
        frame.function = new_functions[functions.place_of(frame.function)];
        frame.file = text(frame.file);
        frame.symbol = kNone;
    }
    for (Index row : stacks.settle())
        part.stacks.push_back(
            {stacks.place_of(whole.stacks[row].parent), frames.place_of(whole.stacks[row].frame)});
    for (Index thread : threads) {
        profile::Samples& samples = part.threads.emplace_back().samples;
        samples = whole.threads[thread].samples;
        for (Index& stack : samples.stack) stack = stacks.place_of(stack);
        for (Index& set : samples.labels) set = part.label_sets.intern(whole.label_sets[set]);
    }
    return part;
}

profile::Profile excerpt(const profile::Profile& whole) {
    std::vector<Index> threads(whole.threads.size());
    std::iota(threads.begin(), threads.end(), 0);
    return excerpt(whole, threads);
}

}  // namespace sonde::formats
