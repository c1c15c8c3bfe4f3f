#include "export/excerpt.hpp"

#include "profile/namesakes.hpp"

namespace sonde::exporter {
namespace {

/// Copies stacks from one profile into another, with only their functions, files and lines.
class StackCopier {
public:
    StackCopier(const profile::Profile& source, profile::Profile& excerpt)
        : source_(source), excerpt_(excerpt), names_(names_across_libraries(source)) {}

    Index copy(Index stack) {
        if (stack == kNone) return stacks_.intern({kNone, frame_named("[no stack]", "", 0)});
        path_.clear();
        for (; stack != kNone && path_.size() < kMaxPartDepth; stack = source_.stacks[stack].parent)
            path_.push_back(copy_frame(source_.stacks[stack].frame));
        if (stack != kNone) {
            if (too_deep_ == kNone) {
                auto cut = profile::Cut::of(journal::WalkEnd::kTooManyFrames);
                too_deep_ = frame_named(cut.function_name(), "", 0, &cut);
            }
            path_.back() = too_deep_;
        }
        Index copied = kNone;
        for (size_t i = path_.size(); i-- > 0;) copied = stacks_.intern({copied, path_[i]});
        return copied;
    }

    void finish() { excerpt_.stacks = stacks_.release(); }

private:
    Index copy_frame(Index index) {
        auto [entry, is_new] = copied_frames_.try_emplace(index);
        if (!is_new) return entry->second;
        const profile::Frame& frame = source_.frames[index];
        return entry->second = frame_named(names_[frame.function], source_.strings[frame.file],
                                           frame.line, source_.cut_of(frame.function));
    }

    Index frame_named(std::string_view name, std::string_view file_name, uint32_t line,
                      const profile::Cut* cut = nullptr) {
        Index file = excerpt_.strings.intern(file_name);
        Index function = excerpt_.functions.intern({excerpt_.strings.intern(name), 0, file});
        if (cut != nullptr) excerpt_.cuts.try_emplace(function, *cut);
        Index frame = lines_.intern({function, line});
        if (frame == excerpt_.frames.size())
            excerpt_.frames.push_back({.function = function, .file = file, .line = line});
        return frame;
    }

    const profile::Profile& source_;
    profile::Profile& excerpt_;
    std::vector<std::string> names_;
    /// Each frame's function and line, in the order of the excerpt's frames.
    Interned<std::pair<Index, uint32_t>> lines_;
    Interned<profile::Stack> stacks_;
    HashMap<Index, Index> copied_frames_;
    Index too_deep_ = kNone;
    /// The frames of the stack that is being copied, leaf first.
    std::vector<Index> path_;
};

}  // namespace

profile::Profile make_excerpt(const profile::Profile& source, std::vector<profile::Metric> metrics,
                              std::span<const StackSum> sums) {
    profile::Profile excerpt{.metrics = std::move(metrics)};
    // All functions are in one library without a path, so that readers search for no binaries.
    excerpt.libraries.push_back({.kind = journal::ModuleKind::kUnidentified});
    excerpt.processes.emplace_back();
    profile::Samples& samples = excerpt.threads.emplace_back().samples;
    samples.values.resize(excerpt.metrics.size());
    StackCopier copier(source, excerpt);
    for (const StackSum& sum : sums) {
        samples.set_labels(samples.time.size(), excerpt.label_sets.intern(sum.labels));
        samples.time.push_back(0);
        samples.stack.push_back(copier.copy(sum.stack));
        for (size_t i = 0; i < sum.values.size(); i++) samples.values[i].push_back(sum.values[i]);
    }
    copier.finish();
    return excerpt;
}

}  // namespace sonde::exporter
