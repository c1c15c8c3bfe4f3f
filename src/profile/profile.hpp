#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/interned.hpp"
#include "journal/events.hpp"
#include "object/identity.hpp"

/// The model that every reader fills and every report and writer reads. Tables refer to each other
/// by index, and whoever fills a Profile guarantees that those are in range. Text is an index into
/// `strings`, where 0 is none. Times count from the start of the recording.
namespace sonde::profile {

struct Library {
    journal::ModuleKind kind = journal::ModuleKind::kBinary;
    std::string path;
    journal::Cpu cpu = journal::Cpu::kUnknown;
    journal::Identity identity;
    std::string boot_id;
    uint64_t code_shift = 0;
    /// Where these do not follow from the path and an ELF build id: the name of its PDB, and its
    /// ids as Breakpad and symbol servers spell them.
    std::string debug_path;
    std::string debug_id;
    std::string code_id;
    /// The dump that it came from has no id for this library, so only its path and, if not 0, the
    /// identity's inode tell which file it is.
    bool is_known_by_path = false;
    Address kernel_base = 0;
    bool in_kernel = false;

    std::string_view debug_name() const;
    std::string breakpad_id() const;
    bool is_pe_or_mach_o() const { return identity.build_id.empty() && !code_id.empty(); }
    /// Whether the PE, PDB or Mach-O file with `ids` is this binary or its debug file.
    bool matches(const object::Ids& ids) const;
};

struct Function {
    Index name = 0;
    Index library = kNone;
    /// Where it is defined.
    Index file = 0;

    bool operator==(const Function&) const = default;
    friend size_t hash_value(const Function& f) { return hash_of(f.name, f.library, f.file); }
};

/// Why a stack does not reach its root, or why some time has no sample at all. The stack's root is
/// then a function that stands for the cut. The one for time in the kernel can also be a leaf,
/// below the code that entered the kernel.
struct Cut {
    journal::WalkEnd cause = journal::WalkEnd::kUnknown;
    /// The cause in words, only for display.
    std::string text;

    static Cut of(journal::WalkEnd cause) { return {cause, std::string(describe(cause))}; }
    /// "[cut: TEXT]", or "[kernel]".
    std::string function_name() const;
};

/// A function as it lies in a binary, with all that was inlined into it.
struct NativeSymbol {
    Index library = 0;
    Index name = 0;
    /// The size is 0 if unknown.
    ImageRange range;
};

/// kWaiting is that of the last frame of a thread that is off the CPU.
enum class Category : uint8_t { kOther, kUser, kKernel, kJit, kWaiting, kScript };
Category category_of(const Library& library);

/// One function at one address. An address in inlined code has a frame for each level.
struct Frame {
    static constexpr ImageAddress kNoAddress{UINT64_MAX};

    Index function = 0;
    Index symbol = kNone;
    ImageAddress address = kNoAddress;
    Index file = 0;
    /// 0 if unknown.
    uint32_t line = 0;
    /// 0 for the function that was really called.
    uint16_t inline_depth = 0;
    Category category = Category::kOther;
    /// For kScript, a row of the profile's `languages`. Otherwise 0.
    uint8_t language = 0;
    /// The file that it came from had no name for it, so its function is named after its address.
    bool is_unnamed = false;

    /// Formats list the categories before kScript, and then one for each language.
    Index category_row() const { return raw(category) + language; }
    /// A JIT runs this frame of a script, and has not kept its line up to date.
    bool has_approximate_line() const {
        return category == Category::kJit && address == kNoAddress && line != 0;
    }
};

/// A frame and the stack that called it, which comes earlier in the table or is kNone.
/// Equal stacks may appear more than once.
using Stack = journal::StackEvent;

struct HeapSize {
    Nanoseconds time = 0;
    int64_t bytes = 0;
};

/// Some of a heap's blocks, and when they were freed or counted.
struct Blocks {
    Nanoseconds time = 0;
    int64_t bytes = 0;
    int64_t objects = 0;
};

struct Process {
    uint32_t pid = 0;
    std::string name;
    Nanoseconds start = 0;
    std::optional<Nanoseconds> end;
    /// Its live bytes, in time order.
    std::vector<HeapSize> heap_sizes;
    /// 0 where that is the thread whose id is the pid.
    uint32_t main_tid = 0;

    bool has_main_thread(uint32_t tid) const { return tid == (main_tid != 0 ? main_tid : pid); }
};

/// What samples measure.
struct Metric {
    enum class Unit : uint8_t { kNanoseconds, kBytes, kCount };
    /// As pprof spells them.
    static constexpr std::array<std::string_view, 3> kUnitNames{"nanoseconds", "bytes", "count"};

    std::string name;
    /// The amount that counts as one sample.
    int64_t interval = 1;
    Unit unit = Unit::kNanoseconds;

    /// Any unit that is not known is a count.
    static Unit unit_named(std::string_view name);
    /// "1.25 s", "3.2 MiB" or "1,200".
    std::string text(int64_t amount) const;
};

/// What a journal says of a row beyond its values, from which `explain_waits` works.
struct WaitDetail {
    journal::WaitKind kind = journal::WaitKind::kUnknown;
    journal::GlobalLock global_lock = journal::GlobalLock::kNone;
    /// These three are for a row that stands for a journal::BlockEvent, whose weight is not 0.
    bool is_glimpse = false;
    uint32_t culprit = 0;
    Nanoseconds blocked = 0;
    /// When the wait itself began and ended. Both are 0 for other rows.
    Nanoseconds start = 0;
    Nanoseconds end = 0;
};

/// Columns of equal length, in time order.
struct Samples {
    std::vector<Nanoseconds> time;
    /// kNone where a sample has no stack.
    std::vector<Index> stack;
    /// One column for each of the profile's metrics.
    std::vector<std::vector<int64_t>> values;
    /// Rows of the profile's `label_sets`. It ends early where the remaining rows have none.
    std::vector<Index> labels;
    /// How many samples each row sums up. Empty where each is one. 0 for a group of heap blocks.
    std::vector<uint32_t> counts;
    /// Where each was taken. Empty unless CPU tracks are still to be made.
    std::vector<uint32_t> cpus;
    /// When the last of a group's freed blocks went. Empty unless there are groups with times.
    std::vector<Nanoseconds> freed_at;
    /// The steps in which a group's blocks were freed. Use these, through `live_at`, to tell what
    /// was live at some time: they leave out the blocks that went while the group still grew, which
    /// can be far more than was ever live at once. Empty like `freed_at`, and in a file of version
    /// 0.1.
    std::vector<std::vector<Blocks>> frees;
    /// Empty unless waits are still to be explained.
    std::vector<WaitDetail> waits;

    Index labels_at(size_t row) const { return row < labels.size() ? labels[row] : 0; }
    uint64_t count_at(size_t row) const { return counts.empty() ? 1 : counts[row]; }
    std::span<const Blocks> frees_at(size_t row) const {
        return frees.empty() ? std::span<const Blocks>() : frees[row];
    }
    void set_labels(size_t row, Index set);
    /// Adds a row of `from`, which has the same metrics.
    void append(const Samples& from, size_t row);
    /// Adds all rows of `added` at their places in time.
    void merge(const Samples& added);
};

/// Something that the program says it did.
struct Marker {
    Nanoseconds start = 0;
    /// Nothing for an instant.
    std::optional<Nanoseconds> end;
    Index name = 0;
    Index text = 0;
    Index labels = 0;
    /// The CPU whose track shows it too.
    uint32_t cpu = kNone;
};

struct Thread {
    Index process = 0;
    uint32_t tid = 0;
    std::string name;
    Nanoseconds start = 0;
    std::optional<Nanoseconds> end;
    Samples samples;
    std::vector<Marker> markers;
};

/// How the profile was taken, and what the samples do not show.
struct Recording {
    /// Empty unless the user gave one.
    std::string name;
    std::string command;
    /// Only for display. `method` has the facts.
    std::string engine;
    /// If several engines took samples, it names the one that explains the missing time.
    journal::Method method;
    /// Since 1970.
    Nanoseconds wall_start = 0;
    Nanoseconds duration = 0;
    bool samples_kernel = false;
    /// A filter has left some samples out.
    bool is_part = false;
    /// By the system's own count; 0 if unknown.
    Nanoseconds cpu_time = 0;
    Nanoseconds kernel_time = 0;
    /// The mean number of bytes between heap samples; 0 if there are none, or it is unknown.
    uint64_t heap_interval = 0;
    /// By journal::LossCause.
    std::array<uint64_t, journal::kLossCauses> losses{};
    std::vector<std::string> warnings;
    /// Of the texts of the scripts that the recorder has seen. Nobody else can know them, so a
    /// file with such a digest is this program's source.
    std::set<uint64_t> source_digests;

    /// Adds a warning, unless it is there already.
    void warn(std::string_view warning);
};

struct Listing;

struct Profile {
    Recording recording;
    std::vector<Metric> metrics;
    StringTable strings;
    /// As journal/labels.hpp packs them. Row 0 is the empty set.
    StringTable label_sets;
    /// Of the scripts. Every profile has the default one, so that its category has a fixed row.
    std::vector<std::string> languages{std::string(journal::kDefaultLanguage)};
    std::vector<Library> libraries;
    Interned<Function> functions;
    /// By the function that stands for each.
    std::map<Index, Cut> cuts;
    std::vector<NativeSymbol> symbols;
    std::vector<Frame> frames;
    std::vector<Stack> stacks;
    std::vector<Process> processes;
    std::vector<Thread> threads;
    /// The same samples again, by CPU. They have no process, and no sum counts them.
    std::vector<Thread> cpu_tracks;
    /// The text of source files, by their names. No reader fills it.
    HashMap<Index, std::string> sources;
    /// For each file whose text was asked for and is not in `sources`, the reason.
    HashMap<Index, std::string> source_refusals;
    /// Those of `sources` that were changed after the program had been made from them.
    std::set<Index> newer_sources;
    /// The machine code of some functions, and for others the reason why there is none.
    std::map<Index, std::shared_ptr<const Listing>> listings;
    HashMap<Index, std::string> listing_refusals;
    /// The options that have filtered it since it was read, such as "--focus parse".
    std::vector<std::string> filters;
    /// Another tool has left functions named after their addresses. See `Frame::is_unnamed`.
    bool lacks_symbols = false;

    /// kNone if there is none of that name.
    Index metric_named(std::string_view name) const;
    /// Returns the language's row. Once there are too many, further ones share a row named
    /// "Script".
    uint8_t add_language(std::string_view name);

    Index function_of(Index stack) const { return frames[stacks[stack].frame].function; }
    const std::string& function_name(Index function) const {
        return strings[functions[function].name];
    }
    /// Null if the function stands for no cut.
    const Cut* cut_of(Index function) const;
    /// The file name of the function's library, or nothing.
    std::string_view library_name(Index function) const;
};

/// Whether each sample belongs to only some of its metrics, as when they count different events.
bool has_several_events(const Profile& profile);
/// Whether `name` is that of a metric with a meaning of its own, which no counter may take.
bool is_reserved_metric(std::string_view name);

/// False where samples are summed up, as in pprof's files.
bool has_times(const Profile& profile);

// Limits on what a file may claim. With them, no sum over a profile overflows.
constexpr size_t kMaxStackDepth = 1 << 21;
constexpr int64_t kMaxAmount = int64_t{1} << 61;
constexpr int64_t bounded(int64_t amount) { return std::clamp<int64_t>(amount, 0, kMaxAmount); }

/// Checks the limits, which every reader must do last.
Result<> check_limits(const Profile& profile);

}  // namespace sonde::profile
