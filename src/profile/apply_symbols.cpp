#include "profile/building/builder.hpp"
#include "profile/building/wall_time.hpp"
#include "profile/namesakes.hpp"
#include "profile/stacks.hpp"
#include "profile/views.hpp"
#include "profile/waits/waits.hpp"

namespace sonde::profile {
namespace {

using journal::ModuleKind;

/// Appends the frames for each address to the profile, outermost first.
class FrameNamer {
public:
    explicit FrameNamer(Profile& profile) : profile_(profile) {}

    void add_script(const journal::FrameEvent& frame, uint8_t language) {
        bool is_jit = frame.kind == journal::FrameKind::kJitScript;
        profile_.frames.push_back({.function = frame.module,
                                   .file = profile_.functions[frame.module].file,
                                   .line = static_cast<uint32_t>(frame.value),
                                   .category = is_jit ? Category::kJit : Category::kScript,
                                   .language = is_jit ? uint8_t{0} : language});
    }

    /// For any other frame. `set` is that of the frame's library, if it has one.
    void add(const journal::FrameEvent& frame, const SymbolSet* set) {
        if (frame.kind == journal::FrameKind::kCode) {
            add_code(frame.module, frame.value, set != nullptr ? *set : no_symbols_);
        } else if (frame.kind == journal::FrameKind::kCut) {
            add_cut_frame(profile_, Cut::of(static_cast<journal::WalkEnd>(frame.value)));
        } else {
            add_label_frame(profile_, "[unknown]");
        }
    }

    /// Gives shared code the name of the function that its caller has called. Call it once the
    /// stacks consist of the new frames.
    void name_callees() {
        if (callees_.empty()) return;
        HashMap<std::pair<Index, Index>, Index> renamed;
        for (Stack& stack : profile_.stacks) {
            if (stack.parent == kNone) continue;
            auto callee = callees_.find(profile_.stacks[stack.parent].frame);
            Frame frame = profile_.frames[stack.frame];
            if (callee == callees_.end() || frame.symbol == kNone) continue;
            auto [function, start] = callee->second;
            // After a tail call, it is in other code.
            const NativeSymbol& code = profile_.symbols[frame.symbol];
            if (code.range.start != start || code.library != profile_.functions[function].library)
                continue;
            frame.function = function;
            auto [copy, added] =
                renamed.try_emplace({stack.frame, function}, next_index(profile_.frames));
            if (added) profile_.frames.push_back(frame);
            stack.frame = copy->second;
        }
    }

private:
    Index function(std::string_view name, Index library, std::string_view file = {}) {
        return profile_.functions.intern(
            {profile_.strings.intern(name), library, profile_.strings.intern(file)});
    }

    Index symbol(Index library, Index function, ImageRange range) {
        auto [entry, added] =
            symbols_.try_emplace({library, range.start}, next_index(profile_.symbols));
        if (added) profile_.symbols.push_back({library, profile_.functions[function].name, range});
        return entry->second;
    }

    void add_code(Index library, uint64_t address, const SymbolSet& set) {
        ModuleKind kind = profile_.libraries[library].kind;
        auto found = set.entries.find(address);
        Frame frame{.address = ImageAddress{address - set.base},
                    .category = category_of(profile_.libraries[library])};
        ImageRange range =
            found != set.entries.end() ? found->second.range : ImageRange{frame.address, 0};
        std::string_view module = object::file_name(profile_.libraries[library].path);
        auto unnamed = [&] { return function(name_by_address(module, range.start), library); };

        // Only an address within the kernel's own functions says nothing of its random placement.
        bool hides_address = kind == ModuleKind::kKernel && range.size == 0;
        if (hides_address) frame.address = Frame::kNoAddress;

        if (found == set.entries.end() || found->second.levels.empty()) {
            // Where these lie differs from run to run, and nothing says where a function begins.
            bool is_placed_at_random =
                kind == ModuleKind::kKernel || kind == ModuleKind::kAnonymous;
            frame.function = is_placed_at_random ? function(module, library) : unnamed();
            if (range.size != 0) frame.symbol = symbol(library, frame.function, range);
            profile_.frames.push_back(frame);
            return;
        }
        for (const SymbolSet::Level& level : found->second.levels) {
            // Without a declaration, as in assembly, a function's file is that of each line.
            Index home = level.function_file;
            if (frame.inline_depth == 0 && range.size != 0)
                home = homes_.try_emplace({library, range.start}, home).first->second;
            frame.function = level.function == 0 ? unnamed()
                                                 : function(set.strings[level.function], library,
                                                            set.strings[home]);
            frame.file = profile_.strings.intern(set.strings[level.file]);
            frame.line = level.line;
            if (frame.inline_depth == 0 && !hides_address)
                frame.symbol = symbol(library, frame.function, range);
            profile_.frames.push_back(frame);
            frame.inline_depth++;
        }
        if (Index callee = found->second.callee; callee != 0)
            callees_[next_index(profile_.frames) - 1] = {function(set.strings[callee], library),
                                                         found->second.callee_start};
    }

    Profile& profile_;

    const SymbolSet no_symbols_;
    HashMap<std::pair<Index, ImageAddress>, Index> symbols_;
    /// The file of each function that has bounds, as its library's SymbolSet numbers it.
    HashMap<std::pair<Index, ImageAddress>, Index> homes_;
    /// By a frame that calls shared code: the function that it means, and where that code starts.
    HashMap<Index, std::pair<Index, ImageAddress>> callees_;
};

/// The stacks' frame N has become the frames from `first_frame[N]` up to `first_frame[N + 1]`.
void expand_stacks(Profile& profile, std::span<const Index> first_frame) {
    // Distinct stacks stay distinct, so interning again would find nothing.
    std::vector<Stack> old_stacks = std::exchange(profile.stacks, {});
    size_t total = 0;
    for (const Stack& stack : old_stacks)
        total += first_frame[stack.frame + 1] - first_frame[stack.frame];
    profile.stacks.reserve(total);
    std::vector<Index> moved_to;
    moved_to.reserve(old_stacks.size());
    for (const Stack& stack : old_stacks) {
        Index parent = stack.parent == kNone ? kNone : moved_to[stack.parent];
        for (Index frame = first_frame[stack.frame]; frame < first_frame[stack.frame + 1];
             frame++) {
            profile.stacks.push_back({parent, frame});
            parent = next_index(profile.stacks) - 1;
        }
        moved_to.push_back(parent);
    }
    move_samples(profile, moved_to);
}

}  // namespace

Profile apply_symbols(RawProfile raw_profile) {
    for (RawProfile::LibraryUse& use : raw_profile.uses) use.use_interim_names();
    Profile& profile = raw_profile.profile;
    FrameNamer namer(profile);
    std::vector<Index> first_frame{0};
    for (const journal::FrameEvent& frame : raw_profile.frames) {
        bool has_symbols =
            frame.kind == journal::FrameKind::kCode && raw_profile.uses[frame.module].symbols;
        if (is_script(frame.kind)) {
            namer.add_script(frame, raw_profile.script_languages[frame.module]);
        } else {
            namer.add(frame, has_symbols ? &*raw_profile.uses[frame.module].symbols : nullptr);
        }
        first_frame.push_back(next_index(profile.frames));
    }
    for (const RawProfile::LibraryUse& use : raw_profile.uses) {
        if (!use.symbols) continue;
        for (const std::string& warning : use.symbols->warnings) profile.recording.warn(warning);
    }
    expand_stacks(profile, first_frame);
    namer.name_callees();
    trim_allocator_frames(profile);
    qualify_by_file(profile);
    fit_waits_into_lives(profile);
    if (raw_profile.explains_waits) explain_waits(profile);
    share_wall_time_of_short_threads(profile);
    apply_views(profile, raw_profile.views);
    return std::move(profile);
}

void replace_symbols(Profile& profile, std::span<const SymbolSet> symbols) {
    FrameNamer namer(profile);
    std::vector<Index> first_frame{0};
    for (const Frame& frame : std::exchange(profile.frames, {})) {
        Index library = profile.functions[frame.function].library;
        auto is_known = [&](const SymbolSet& set) {
            auto found = set.entries.find(raw(frame.address));
            return found != set.entries.end() && !found->second.levels.empty();
        };
        bool is_unnamed = frame.is_unnamed && frame.address != Frame::kNoAddress;
        if (library != kNone && (is_unnamed || is_known(symbols[library]))) {
            namer.add({.module = library, .value = raw(frame.address)}, &symbols[library]);
            for (Frame& added : std::span(profile.frames).subspan(first_frame.back()))
                added.category = frame.category;
        } else {
            profile.frames.push_back(frame);
        }
        first_frame.push_back(next_index(profile.frames));
    }
    expand_stacks(profile, first_frame);
    namer.name_callees();
    trim_allocator_frames(profile);
    qualify_by_file(profile);
}

}  // namespace sonde::profile
