#include "profile/building/jit_code.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"
#include "profile/building/builder.hpp"
#include "profile/building/jit_names.hpp"
#include "profile/namesakes.hpp"

namespace sonde::profile {
namespace {

using journal::CodeEvent;
using journal::FrameEvent;

struct Runtime {
    std::string_view file;
    std::string_view advice;
};
/// By the start of a mapped file's name.
constexpr std::array kRuntimes{
    Runtime{"libjvm",
            "Run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
            "-XX:+DumpPerfMapAtExit, or for a running one: jcmd PID Compiler.perfmap"},
    Runtime{"libnode", "Run node with --perf-basic-prof, or with --perf-prof for lines too"},
    Runtime{"node", "Run node with --perf-basic-prof, or with --perf-prof for lines too"},
    Runtime{"libcoreclr", "Set DOTNET_PerfMapEnabled=1"},
    Runtime{"libruby", "Run ruby with --yjit-perf"},
    Runtime{"ruby", "Run ruby with --yjit-perf"},
    Runtime{"libpython", "Run python with -X perf"},
    Runtime{"python", "Run python with -X perf"},
    Runtime{"beam", "Run erl with +JPperf true"},
    Runtime{"julia", "Set ENABLE_JITPROFILING=1"},
    Runtime{"wasmtime", "Run wasmtime with --profile=jitdump"},
};

bool is_exact(const CodeEvent& code) { return code.earliest == code.time; }

}  // namespace

class JitNamer {
public:
    JitNamer(JitCode& jit, RawProfile& raw_profile)
        : codes_(jit.codes_),
          parents_(jit.parents_),
          raw_(raw_profile),
          profile_(raw_profile.profile) {}

    void run() {
        for (const FrameEvent& frame : raw_.frames) {
            if (is_anonymous(frame)) addresses_.push_back(frame.value);
        }
        if (addresses_.empty()) return;
        std::ranges::sort(addresses_);
        for (const Stack& stack : profile_.stacks) {
            has_jit_.push_back(is_anonymous(raw_.frames[stack.frame]) ||
                               (stack.parent != kNone && has_jit_[stack.parent]));
        }
        follow_moves();
        index_codes();
        find_namesakes();
        tallies_.resize(profile_.processes.size());
        for (Thread& thread : profile_.threads) name_samples(thread);
        advise();
    }

private:
    struct Named {
        Index stack = kNone;
        bool lacks_name = false;
    };
    struct Tally {
        uint64_t samples = 0;
        uint64_t unnamed = 0;
        Index example = kNone;
        bool has_codes = false;
    };

    bool is_anonymous(const FrameEvent& frame) const {
        return frame.kind == journal::FrameKind::kCode && frame.module != library_ &&
               profile_.libraries[frame.module].kind == journal::ModuleKind::kAnonymous;
    }

    /// `origin_` gives each code the one that has its name and lines. What a move leaves has none.
    void follow_moves() {
        HashMap<std::pair<Index, Address>, Index> origin_at;
        Index count = next_index(codes_);
        for (Index i = 0; i < count; i++) {
            const CodeEvent& code = codes_[i];
            auto old = origin_at.find({code.process, code.moved_from});
            origin_.push_back(code.moved_from != 0 && old != origin_at.end() ? old->second : i);
            origin_at[{code.process, code.start}] = origin_.back();
            if (code.moved_from == 0) continue;
            codes_.push_back(
                {code.process, code.time - 1, code.time - 1, code.moved_from, code.size});
        }
        while (origin_.size() < codes_.size()) origin_.push_back(next_index(origin_));
    }

    void index_codes() {
        // Far more than real programs have, whose functions do not overlap much.
        constexpr size_t kMostPairs = 1 << 26;
        size_t pairs = 0;
        for (Index i = 0; i < codes_.size() && pairs < kMostPairs; i++) {
            const CodeEvent& code = codes_[i];
            for (auto at = std::ranges::lower_bound(addresses_, code.start);
                 at != addresses_.end() && *at - code.start < code.size; ++at, pairs++)
                history_[{code.process, *at}].push_back(i);
        }
        for (auto& [place, history] : history_) {
            // A process may write both kinds of file, and a jitdump knows better.
            if (std::ranges::any_of(history, [&](Index i) { return is_exact(codes_[i]); }))
                std::erase_if(history, [&](Index i) { return !is_exact(codes_[i]); });
            std::ranges::sort(history, {}, [&](Index i) { return std::pair(codes_[i].time, i); });
            drop_needless_blanks(history);
            if (history.size() == 1 && !is_exact(codes_[history[0]])) continue;
            for (Index i : history) {
                for (Nanoseconds time : {codes_[i].earliest, codes_[i].time})
                    changes_[place.first].push_back(time);
            }
        }
        for (auto& [process, times] : changes_) std::ranges::sort(times);
    }

    /// A perf map that is written anew begins with a code without a name that covers everything.
    /// It says that what the new map does not list has gone.
    void drop_needless_blanks(std::vector<Index>& history) const {
        size_t kept = 0;
        for (size_t i = 0; i < history.size(); i++) {
            const CodeEvent& code = codes_[history[i]];
            bool is_listed_again = i + 1 < history.size() && !is_exact(code) && code.name.empty() &&
                                   codes_[history[i + 1]].earliest == code.earliest;
            if (!is_listed_again) history[kept++] = history[i];
        }
        history.resize(kept);
    }

    /// By all that the runtime has compiled, so that a name does not depend on what was sampled.
    void find_namesakes() {
        auto note = [](auto& known, auto key, std::string_view value) {
            auto [entry, added] = known.try_emplace(key, value);
            if (!added && entry->second != value) entry->second = kSeveral;
        };
        for (const CodeEvent& code : codes_) {
            JitFunction function = JitFunction::of(code.name);
            if (function.position.empty()) continue;
            note(places_, std::pair(function.name, std::string_view()), function.file);
            if (!function.file.empty())
                note(places_, std::pair(function.name, function.file), function.position);
        }
    }

    /// It has a file and a position only if it needs them, since those change when code moves.
    std::string display_name(const JitFunction& function) const {
        if (function.position.empty()) return std::string(function.name);
        auto has_several = [&](std::string_view file) {
            auto found = places_.find(std::pair(function.name, file));
            return found != places_.end() && found->second == kSeveral;
        };
        std::string name(function.name.empty() ? "(anonymous)" : function.name);
        std::string_view file = object::file_name(function.file);
        if (function.name.empty() || function.file.empty() || has_several(function.file))
            return qualified(name, format("{}:{}", file, function.position));
        return has_several({}) ? qualified(name, file) : name;
    }

    const std::string& name_of(Index code) const { return codes_[origin_[code]].name; }

    /// kNone where that is not known for sure.
    Index code_at(Index process, Address address, Nanoseconds time) const {
        for (;;) {
            auto history = history_.find({process, address});
            if (history != history_.end()) {
                std::span<const Index> all = history->second;
                auto next = std::ranges::upper_bound(all, time, {},
                                                     [&](Index i) { return codes_[i].time; });
                Index found = next != all.begin() ? next[-1] : kNone;
                // A perf map has no times, and may be written long after the code first ran.
                bool was_vacant = found == kNone || (next != all.end() && name_of(found).empty() &&
                                                     codes_[*next].earliest <= time);
                if (was_vacant && !is_exact(codes_[*next])) found = *next;
                constexpr int kMostRivals = 16;
                for (int rivals = 0;
                     found != kNone && next != all.end() && codes_[*next].earliest <= time;
                     ++next) {
                    if (name_of(*next) != name_of(found) || ++rivals > kMostRivals) return kNone;
                }
                if (found != kNone) return name_of(found).empty() ? kNone : found;
            }
            auto parent = parents_.find(process);
            if (parent == parents_.end()) return kNone;
            time = profile_.processes[process].start;
            process = parent->second;
        }
    }

    SymbolSet::Level level_at(const CodeEvent& code, uint64_t offset, SymbolSet& set) const {
        JitFunction function = JitFunction::of(code.name);
        SymbolSet::Level level{set.strings.intern(display_name(function)),
                               set.strings.intern(function.file)};
        std::string_view file;
        std::string_view file_at_offset;
        for (ByteReader reader(code.lines); !reader.done();) {
            uint64_t start = reader.uleb();
            auto line = static_cast<uint32_t>(reader.uleb());
            if (Bytes name = reader.block(); !name.empty()) file = as_text(name);
            if (level.function_file == 0) level.function_file = set.strings.intern(file);
            if (start > offset) break;
            level.line = line;
            file_at_offset = file;
        }
        level.file = level.line != 0 ? set.strings.intern(file_at_offset) : level.function_file;
        return level;
    }

    /// The library lays the sampled functions end to end.
    Index frame_in(Index code, Address address) {
        if (library_ == kNone) {
            library_ = next_index(profile_.libraries);
            profile_.libraries.push_back(
                {.kind = journal::ModuleKind::kAnonymous, .path = "[jit]"});
            raw_.uses.push_back({.module = kNone, .symbols = SymbolSet()});
        }
        uint64_t offset = address - codes_[code].start;
        auto [base, is_new] = bases_.try_emplace(origin_[code], library_size_);
        uint64_t size = std::max(codes_[origin_[code]].size, codes_[code].size);
        if (is_new) library_size_ += size;
        uint64_t value = base->second + offset;
        auto [frame, added] = frames_.try_emplace({origin_[code], offset}, next_index(raw_.frames));
        if (added) {
            raw_.frames.push_back({journal::FrameKind::kCode, library_, value});
            SymbolSet& set = *raw_.uses[library_].symbols;
            set.entries[value] = {{ImageAddress{base->second}, size},
                                  {level_at(codes_[origin_[code]], offset, set)}};
        }
        return frame->second;
    }

    Named name_stack(Index stack, Index process, Nanoseconds time) {
        std::vector<Stack>& stacks = profile_.stacks;
        std::vector<Index> path;
        for (; stack != kNone && has_jit_[stack] && !named_.contains(stack);
             stack = stacks[stack].parent)
            path.push_back(stack);
        Named named = stack != kNone && has_jit_[stack] ? named_[stack] : Named{stack};
        for (size_t i = path.size(); i-- > 0;) {
            Stack row{named.stack, stacks[path[i]].frame};
            if (FrameEvent frame = raw_.frames[row.frame]; is_anonymous(frame)) {
                Index code = code_at(process, frame.value, time);
                named.lacks_name |= code == kNone;
                if (code != kNone) row.frame = frame_in(code, frame.value);
            }
            if (row == stacks[path[i]]) {
                named.stack = path[i];
            } else {
                auto [made, added] = made_.try_emplace(row, next_index(stacks));
                if (added) stacks.push_back(row);
                named.stack = made->second;
            }
            named_[path[i]] = named;
        }
        return named;
    }

    void name_samples(Thread& thread) {
        const std::vector<Nanoseconds>& changes = changes_[thread.process];
        Tally& tally = tallies_[thread.process];
        auto next_change = changes.begin();
        named_ = {};
        for (size_t row = 0; row < thread.samples.time.size(); row++) {
            Nanoseconds time = thread.samples.time[row];
            if (next_change != changes.end() && *next_change <= time) {
                next_change = std::ranges::upper_bound(changes, time);
                named_ = {};
            }
            Index& stack = thread.samples.stack[row];
            Named named = name_stack(stack, thread.process, time);
            tally.samples++;
            tally.unnamed += named.lacks_name ? 1 : 0;
            if (named.lacks_name && tally.unnamed % kExampleEvery == 1) find_runtime(tally, stack);
            stack = named.stack;
        }
    }

    void find_runtime(Tally& tally, Index stack) const {
        for (; stack != kNone && tally.example == kNone; stack = profile_.stacks[stack].parent) {
            const FrameEvent& frame = raw_.frames[profile_.stacks[stack].frame];
            if (frame.kind == journal::FrameKind::kCode)
                tally.example =
                    runtime_named(object::file_name(profile_.libraries[frame.module].path));
        }
    }

    static Index runtime_named(std::string_view name) {
        auto found = std::ranges::find_if(
            kRuntimes, [&](Runtime runtime) { return name.starts_with(runtime.file); });
        return found != kRuntimes.end() ? static_cast<Index>(found - kRuntimes.begin()) : kNone;
    }

    void advise() {
        constexpr uint64_t kNoticeable = 50;
        for (const CodeEvent& code : codes_) tallies_[code.process].has_codes = true;
        for (Index i = 0; i < tallies_.size(); i++) {
            const Tally& tally = tallies_[i];
            const std::string& name = profile_.processes[i].name;
            if (tally.unnamed * kNoticeable <= tally.samples) continue;
            Index runtime = tally.example != kNone ? tally.example : runtime_named(name);
            profile_.recording.warn(
                tally.has_codes
                    ? format("some JIT code in {} has no names: its compiler left it out, or had "
                             "not written it yet. A jitdump is often buffered until a normal exit, "
                             "unlike a perf map",
                             name)
                    : format("JIT code in {} has no names. {}", name,
                             runtime != kNone ? kRuntimes[runtime].advice
                                              : "Have its compiler write a perf map or a jitdump"));
        }
    }

    static constexpr uint64_t kExampleEvery = 16;
    static constexpr std::string_view kSeveral = "\n";

    std::vector<CodeEvent>& codes_;
    const HashMap<Index, Index>& parents_;
    RawProfile& raw_;
    Profile& profile_;
    std::vector<Address> addresses_;
    std::vector<bool> has_jit_;
    std::vector<Index> origin_;
    /// By process and address, in order of time.
    HashMap<std::pair<Index, Address>, std::vector<Index>> history_;
    /// By process, the times at which a sampled address may get another name.
    HashMap<Index, std::vector<Nanoseconds>> changes_;
    /// By a function's name and file, its position. By its name alone, its file. Or kSeveral.
    HashMap<std::pair<std::string_view, std::string_view>, std::string_view> places_;
    /// For the present thread, until the next of those.
    HashMap<Index, Named> named_;
    HashMap<Stack, Index> made_;
    Index library_ = kNone;
    uint64_t library_size_ = 0;
    HashMap<Index, uint64_t> bases_;
    HashMap<std::pair<Index, uint64_t>, Index> frames_;
    std::vector<Tally> tallies_;
};

void JitCode::apply(RawProfile& raw_profile) { JitNamer(*this, raw_profile).run(); }

}  // namespace sonde::profile
