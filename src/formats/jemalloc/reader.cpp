#include <algorithm>
#include <cmath>
#include <map>

#include "base/lines.hpp"
#include "base/poisson.hpp"
#include "formats/jemalloc/jemalloc.hpp"
#include "profile/heap.hpp"
#include "profile/migration.hpp"
#include "profile/stacks.hpp"

namespace sonde::formats {
namespace {

using namespace profile;
using enum HeapMetric;

constexpr size_t kLongestLine = 16 * kMiB;
/// A small compressed file can claim more of these than there is memory for.
constexpr size_t kMostRows = size_t{1} << 24;
constexpr size_t kMostMappings = size_t{1} << 20;

std::optional<uint64_t> parse_hex(std::string_view word) {
    return parse_number(word.substr(word.starts_with("0x") ? 2 : 0), 16);
}

class Reader {
public:
    Result<> take(std::string_view line) {
        line = trimmed(line);
        if (line.empty()) return {};
        if (!interval_) return read_header(line);
        if (is_in_mappings_) return read_mapping(line);
        is_in_mappings_ = line == kMappingsHeading;
        if (is_in_mappings_) return {};
        return line.starts_with('@') ? read_stack(line.substr(1)) : read_counts(line);
    }

    Result<Profile> finish() {
        if (!interval_) return fail("the heap dump has no header");
        if (stack_ != kNone)
            return fail("the heap dump is truncated: its last stack has no counts");
        profile_.stacks = stacks_.release();
        for (Address address : addresses_) add_frame(address);
        int64_t listed = 0;
        for (const auto& row : rows_)
            listed = std::min(listed + row.second[raw(kLiveBytes)], kMaxAmount);
        // jemalloc rounds each line by itself.
        if (!is_in_mappings_ && listed < total_ - total_ / 20)
            profile_.recording.warn("the dump seems truncated: its stacks fall short of its total");
        bool has_totals = is_ours_ || std::ranges::any_of(rows_, [](const auto& row) {
                              return row.second[raw(kAllocObjects)] != 0;
                          });
        Samples samples{std::vector<Nanoseconds>(rows_.size())};
        for (const auto& row : rows_) samples.stack.push_back(row.first);
        for (HeapMetric which : {kLiveBytes, kLiveObjects, kAllocBytes, kAllocObjects}) {
            // jemalloc keeps those only with prof_accum.
            if (which >= kAllocBytes && !has_totals) break;
            profile_.metrics.push_back(metric_for(which));
            std::vector<int64_t>& column = samples.values.emplace_back();
            for (const auto& row : rows_) column.push_back(row.second[raw(which)]);
        }
        profile_.processes.emplace_back();
        profile_.threads.push_back({.samples = std::move(samples)});
        profile_.lacks_symbols = true;
        migrate_text(profile_);
        SONDE_TRY(check_limits(profile_));
        return std::move(profile_);
    }

private:
    struct Mapping {
        Address end = 0;
        /// An address minus this is the frame's.
        uint64_t bias = 0;
        Library library;
        /// Set in place of a library.
        std::string label;
        /// Its row, once a stack has used it.
        Index index = kNone;
    };

    Result<> read_header(std::string_view line) {
        if (line.starts_with(kHeapMagic)) interval_ = parse_number(line.substr(kHeapMagic.size()));
        if (!interval_ || *interval_ > kMaxAmount)
            return fail("a heap dump begins with {} and the sampling interval", kHeapMagic);
        profile_.recording.heap_interval = std::max<uint64_t>(*interval_, 1);
        return {};
    }

    Result<> read_stack(std::string_view line) {
        if (stack_ != kNone) return fail("the stack before this one has no counts");
        std::vector<Address> addresses;
        for (std::string_view word; !(word = take_word(line)).empty();) {
            auto address = parse_hex(word);
            if (!address) return fail("\"{}\" is not an address", word.substr(0, 40));
            // As in jeprof, all but the first are return addresses.
            addresses.push_back(*address - (addresses.empty() || *address == 0 ? 0 : 1));
        }
        // jemalloc writes that where it cannot unwind.
        if (addresses.empty()) addresses.push_back(0);
        for (auto address = addresses.rbegin(); address != addresses.rend(); ++address)
            stack_ = stacks_.intern({stack_, addresses_.intern(*address)});
        if (stacks_.size() > kMostRows || rows_.size() > kMostRows)
            return fail("it has over {} stacks and frames", with_commas(kMostRows));
        return {};
    }

    /// "tID: OBJECTS: BYTES [OBJECTS: BYTES]". Those for single threads only split the sum up.
    Result<> read_counts(std::string_view line) {
        std::string_view thread = take_until(line, ':');
        std::array<uint64_t, 4> counts{};
        for (size_t i = 0; i < counts.size(); i++) {
            char end = ":[:]"[i];
            bool has_end = line.find(end) != std::string_view::npos;
            auto count = parse_number(trimmed(take_until(line, end)));
            if (!thread.starts_with('t') || !has_end || !count)
                return fail("it is neither a stack nor counts such as \"t*: 1: 64 [0: 0]\"");
            counts[i] = *count;
        }
        if (thread == "t*" && addresses_.size() == 0) total_ = unbias(counts[0], counts[1]).second;
        if (thread != "t*" || stack_ == kNone) return {};
        HeapValues values{};
        std::tie(values[raw(kLiveObjects)], values[raw(kLiveBytes)]) = unbias(counts[0], counts[1]);
        std::tie(values[raw(kAllocObjects)], values[raw(kAllocBytes)]) =
            unbias(counts[2], counts[3]);
        Index stack = std::exchange(stack_, kNone);
        if (values != HeapValues{}) rows_.emplace_back(stack, values);
        return {};
    }

    /// jemalloc writes its estimates so that this, which is what jeprof does, gives them back.
    std::pair<int64_t, int64_t> unbias(uint64_t objects, uint64_t bytes) const {
        double chance = 1;
        if (objects != 0 && bytes != 0 && *interval_ != 0)
            chance =
                poisson::chance_within(static_cast<double>(bytes) / static_cast<double>(objects) /
                                       static_cast<double>(*interval_));
        auto scaled = [&](uint64_t count) {
            // Just beyond the limit, which then refuses it.
            return std::llround(std::min(static_cast<double>(count) / chance,
                                         1.5 * static_cast<double>(kMaxAmount)));
        };
        return {scaled(objects), scaled(bytes)};
    }

    /// A line of /proc/PID/maps, or "START-END: PATH" for a whole image. Others are skipped.
    Result<> read_mapping(std::string_view line) {
        if (mappings_.size() + profile_.recording.warnings.size() > kMostMappings)
            return fail("it has over {} mappings", with_commas(kMostMappings));
        std::string_view range = take_word(line);
        if (range == kHeapExtension) return read_extension(line);
        bool is_image = range.ends_with(':');
        range.remove_suffix(is_image ? 1 : 0);
        auto start = parse_hex(take_until(range, '-'));
        auto end = parse_hex(range);
        if (!start || !end || *end <= *start) return {};
        Mapping mapping{
            *end, *start, {.kind = journal::ModuleKind::kBinary, .is_known_by_path = true}};
        Library& library = mapping.library;
        if (!is_image) {
            if (take_word(line).find('x') == std::string_view::npos) return {};
            mapping.bias -= parse_hex(take_word(line)).value_or(0);
            take_word(line);  // Device.
            library.kind = journal::ModuleKind::kUnidentified;
            library.identity.inode = parse_number(take_word(line)).value_or(0);
        }
        library.path = trimmed(line);
        if (!is_image && !library.path.starts_with('/')) {
            library = {journal::ModuleKind::kAnonymous,
                       library.path.empty() ? "[anon]" : library.path};
            mapping.bias = 0;
        }
        last_ = &(mappings_[*start] = std::move(mapping));
        return {};
    }

    Result<> read_extension(std::string_view line) {
        std::string_view kind = take_word(line);
        auto next = [&] { return parse_hex(take_word(line)).value_or(0); };
        if (kind == "interval") {
            is_ours_ = true;
            profile_.recording.heap_interval = parse_number(take_word(line)).value_or(0);
        } else if (kind == "warning") {
            profile_.recording.warn(trimmed(line));
        } else if (kind == "frame") {
            Address start = next();
            mappings_[start] = {.end = start + 1, .label = std::string(trimmed(line))};
        } else if (kind == "ids" && last_ != nullptr) {
            Library& library = last_->library;
            library.is_known_by_path = false;
            library.identity.names = next();
            library.debug_id = trimmed(take_until(line, '/'));
            library.code_id = take_until(line, '/');
            library.debug_path = line;
        } else if (kind == "identity" && last_ != nullptr) {
            Library& library = last_->library;
            library.kind = journal::ModuleKind::kBinary;
            library.is_known_by_path = false;
            last_->bias -= library.code_shift = next();
            library.identity.names = next();
            library.identity.size = next();
            library.identity.modified = static_cast<Nanoseconds>(next());
            library.identity.build_id = from_hex(take_word(line));
        }
        return {};
    }

    void add_frame(Address address) {
        // Without mappings, all is the program's, at the addresses that it was linked for.
        if (mappings_.empty())
            mappings_[0] = {UINT64_MAX,
                            0,
                            {.kind = journal::ModuleKind::kUnidentified, .is_known_by_path = true}};
        auto after = mappings_.upper_bound(address);
        Mapping* mapping = after != mappings_.begin() ? &std::prev(after)->second : nullptr;
        if (mapping == nullptr || address >= mapping->end || !mapping->label.empty()) {
            add_label_frame(profile_, mapping != nullptr && address < mapping->end
                                          ? mapping->label
                                          : format("{:#x}", address));
            return;
        }
        const Library& library = mapping->library;
        if (mapping->index == kNone) {
            mapping->index = next_index(profile_.libraries);
            profile_.libraries.push_back(library);
        }
        constexpr size_t kLongestName = 255;
        std::string_view module = object::file_name(library.path).substr(0, kLongestName);
        uint64_t offset = address - mapping->bias;
        Index name =
            profile_.strings.intern(format("{}{}{:#x}", module, module.empty() ? "" : "+", offset));
        profile_.frames.push_back({.function = profile_.functions.intern({name, mapping->index}),
                                   .address = ImageAddress{offset},
                                   .category = category_of(library)});
    }

    Profile profile_;
    std::optional<uint64_t> interval_;
    bool is_in_mappings_ = false;
    bool is_ours_ = false;
    /// The live bytes, by the header.
    int64_t total_ = 0;
    /// Their rows are those of the profile's frames.
    Interned<Address> addresses_;
    Interned<Stack> stacks_;
    /// The one that still waits for its counts.
    Index stack_ = kNone;
    std::vector<std::pair<Index, HeapValues>> rows_;
    std::map<Address, Mapping> mappings_;
    Mapping* last_ = nullptr;
};

}  // namespace

Result<Profile> read_jemalloc(Input& input) {
    Reader reader;
    SONDE_TRY(
        read_lines(input, kLongestLine, [&](std::string_view line) { return reader.take(line); }));
    return reader.finish();
}

}  // namespace sonde::formats
