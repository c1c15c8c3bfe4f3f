#include "formats/diff/joined_runs.hpp"

#include <cmath>
#include <numeric>

namespace sonde::diff {
namespace {

using namespace profile;

class Joiner {
public:
    Joiner(const Comparison& comparison, std::span<const Page::SummedRun> runs)
        : comparison_(comparison), runs_(runs) {}

    JoinedRuns join() {
        // The last run has the say about a function's library and file.
        for (size_t run = runs_.size(); run-- > 0;) add_run(run);
        joined_.stacks = stacks_.release();
        joined_.filters = runs_[0].profile.filters;
        joined_.processes.emplace_back();
        for (const auto& side : sums_) {
            Samples& samples = joined_.threads.emplace_back().samples;
            samples.values.resize(2);
            for (const auto& [stack, sum] : side) {
                samples.time.push_back(0);
                samples.stack.push_back(stack);
                samples.counts.push_back(1);
                samples.values[0].push_back(sum.amount);
                samples.values[1].push_back(std::llround(sum.share * kWholeShare));
            }
            // The page lists no thread without a row, and a heap may be empty.
            if (side.empty()) samples = {{0}, {kNone}, {{0}, {0}}, {}, {1}};
        }
        return {std::move(joined_), std::move(codes_)};
    }

private:
    struct Sums {
        int64_t amount = 0;
        double share = 0;
    };

    void add_run(size_t index) {
        const Page::SummedRun& run = runs_[index];
        files_.clear();
        std::vector<Index> frames;
        frames.reserve(run.profile.frames.size());
        for (const Frame& frame : run.profile.frames) frames.push_back(add_frame(index, frame));

        std::vector<Index> stacks;
        stacks.reserve(run.weights.size());
        for (auto [caller, frame] : run.profile.stacks) {
            Index parent = caller != kNone ? stacks[caller] : kNone;
            bool merges = parent != kNone && stacks_[parent].frame == frames[frame] &&
                          comparison_.is_coarsened(index, run.profile.frames[frame].function);
            stacks.push_back(merges ? parent : stacks_.intern({parent, frames[frame]}));
        }
        stacks.push_back(kNone);

        double total = std::accumulate(run.weights.begin(), run.weights.end(), 0.0);
        for (size_t stack = 0; stack < stacks.size(); stack++) {
            if (run.weights[stack] == 0) continue;
            Sums& sums = sums_[raw(run.side)][stacks[stack]];
            sums.amount = bounded(sums.amount + run.weights[stack]);
            sums.share += static_cast<double>(run.weights[stack]) / total;
        }
    }

    Index add_frame(size_t run, const Frame& from) {
        Frame frame{.function = add_function(run, from.function), .category = from.category};
        if (from.category == Category::kScript)
            frame.language = joined_.add_language(runs_[run].profile.languages[from.language]);
        if (!comparison_.is_coarsened(run, from.function)) {
            frame.file = from.line != 0 ? add_file(runs_[run], from.file) : 0;
            frame.line = from.line;
            frame.inline_depth = from.inline_depth;
        }
        Index row = frames_.intern({frame.function, frame.file, frame.line, frame.category_row()});
        if (row == joined_.frames.size()) joined_.frames.push_back(frame);
        return row;
    }

    Index add_function(size_t run, Index function) {
        Index code = comparison_.shown_code(run, function);
        auto [entry, is_new] = functions_.try_emplace(code, next_index(codes_));
        if (!is_new) return entry->second;
        const Profile& from = runs_[run].profile;
        auto [name, library, file] = from.functions[function];
        // A library of its own keeps it apart from another code that has the same name.
        joined_.libraries.push_back(library != kNone ? from.libraries[library] : Library());
        joined_.functions.intern({joined_.strings.intern(comparison_.name(code)),
                                  next_index(joined_.libraries) - 1,
                                  joined_.strings.intern(from.strings[file])});
        if (const Cut* cut = from.cut_of(function)) joined_.cuts[entry->second] = *cut;
        codes_.push_back(code);
        return entry->second;
    }

    /// Null if the run does not have it.
    static const std::string* text_of(const Profile& profile, std::string_view path) {
        auto found = profile.sources.find(profile.strings.find(path));
        return found != profile.sources.end() ? &found->second : nullptr;
    }

    /// The path, and if the runs differ in its text, which runs this version belongs to.
    std::string name_version(const Page::SummedRun& run, const std::string& path) const {
        const std::string* text = text_of(run.profile, path);
        bool is_only_version = true;
        bool is_version_of_side = true;
        for (const Page::SummedRun& other : runs_) {
            const std::string* other_text = text_of(other.profile, path);
            Index file = other.profile.strings.find(path);
            if (other_text == nullptr && !other.profile.source_refusals.contains(file)) continue;
            if (text != nullptr && other_text != nullptr ? *text == *other_text
                                                         : text == other_text)
                continue;
            is_only_version = false;
            if (other.side == run.side) is_version_of_side = false;
        }
        if (is_only_version) return path;
        if (!is_version_of_side) return format("{} (run {})", path, &run - runs_.data() + 1);
        return format("{} ({})", path, run.side == Side::kOld ? "old" : "new");
    }

    Index add_file(const Page::SummedRun& run, Index file) {
        auto [entry, is_new] = files_.try_emplace(file);
        if (!is_new) return entry->second;
        const Profile& from = run.profile;
        entry->second = joined_.strings.intern(name_version(run, from.strings[file]));
        if (auto text = from.sources.find(file); text != from.sources.end()) {
            // Two checkouts have the same file under two paths.
            std::pair version(object::file_name(from.strings[file]),
                              std::string_view(text->second));
            entry->second = versions_.try_emplace(version, entry->second).first->second;
            joined_.sources[entry->second] = text->second;
        }
        if (from.newer_sources.contains(file)) joined_.newer_sources.insert(entry->second);
        if (auto refusal = from.source_refusals.find(file); refusal != from.source_refusals.end())
            joined_.source_refusals[entry->second] = refusal->second;
        return entry->second;
    }

    const Comparison& comparison_;
    std::span<const Page::SummedRun> runs_;
    Profile joined_;
    std::vector<Index> codes_;
    /// By code.
    HashMap<Index, Index> functions_;
    /// By the name that the present run has for each.
    HashMap<Index, Index> files_;
    /// The same, by their names without folders and their texts.
    HashMap<std::pair<std::string_view, std::string_view>, Index> versions_;
    Interned<std::array<Index, 4>> frames_;
    Interned<Stack> stacks_;
    /// By side and stack.
    std::array<std::map<Index, Sums>, 2> sums_;
};

}  // namespace

JoinedRuns join_runs(const Comparison& comparison, std::span<const Page::SummedRun> runs) {
    return Joiner(comparison, runs).join();
}

}  // namespace sonde::diff
