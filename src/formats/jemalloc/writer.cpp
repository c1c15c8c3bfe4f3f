#include <algorithm>
#include <map>

#include "base/poisson.hpp"
#include "formats/jemalloc/jemalloc.hpp"
#include "profile/heap.hpp"

namespace sonde::formats {
namespace {

using namespace profile;
using enum HeapMetric;

/// Each library gets a place of its own, so that those which took turns at one address, or were in
/// different processes, all keep their names.
constexpr uint64_t kSpacing = uint64_t{1} << 32;

/// The amounts are estimates already, so the header claims that every byte was sampled. Readers
/// still scale up blocks of a few bytes, which this undoes.
std::string pair_text(int64_t objects, int64_t bytes) {
    if (objects == 0 || bytes == 0) return "0: 0";
    double chance =
        poisson::chance_within(static_cast<double>(bytes) / static_cast<double>(objects));
    auto seen = [&](int64_t amount) {
        // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative, and llround needs libm
        auto missed = static_cast<int64_t>(static_cast<double>(amount) * (1 - chance) + 0.5);
        return std::max<int64_t>(amount - missed, 1);
    };
    return format("{}: {}", seen(objects), seen(bytes));
}

std::string counts_text(const HeapValues& values) {
    return format("  t*: {} [{}]\n", pair_text(values[raw(kLiveObjects)], values[raw(kLiveBytes)]),
                  pair_text(values[raw(kAllocObjects)], values[raw(kAllocBytes)]));
}

class Writer {
public:
    Writer(const Profile& profile, Output& output) : profile_(profile), out_(output) {}

    Result<> write() {
        HeapColumns heap(profile_);
        std::map<std::string, HeapValues> sums;
        HashMap<Index, HeapValues*> by_stack;
        HeapValues total{};
        for (const Thread& thread : profile_.threads) {
            for (size_t row = 0; row < thread.samples.stack.size(); row++) {
                HeapValues values = heap.at(thread.samples, row);
                if (values == HeapValues{}) continue;
                HeapValues*& sum = by_stack[thread.samples.stack[row]];
                if (sum == nullptr) sum = &sums[stack_text(thread.samples.stack[row])];
                for (size_t i = 0; i < values.size(); i++) {
                    (*sum)[i] += values[i];
                    total[i] += values[i];
                }
            }
        }
        out_ << kHeapMagic << "1\n" << counts_text(total);
        for (const auto& [stack, values] : sums)
            out_ << "@" << stack << "\n" << counts_text(values);
        out_ << "\n" << kMappingsHeading << "\n";
        write_mappings();
        out_ << format("{} interval {}\n", kHeapExtension, profile_.recording.heap_interval);
        for (const std::string& warning : profile_.recording.warnings)
            out_ << format("{} warning {}\n", kHeapExtension, printable(warning));
        return out_.finish();
    }

private:
    /// A library, or kNone and the name of a frame that has no address in one.
    using Place = std::pair<Index, std::string_view>;

    uint64_t address_of(const Frame& frame) {
        Index library = profile_.functions[frame.function].library;
        uint64_t offset =
            library != kNone ? raw(frame.address) - profile_.libraries[library].code_shift : 0;
        if (library != kNone && frame.address != Frame::kNoAddress && offset < kSpacing - 2)
            return (places_.intern({library, {}}) + 1) * kSpacing + offset;
        return (places_.intern({kNone, profile_.function_name(frame.function)}) + 1) * kSpacing;
    }

    /// The leaf first. All others are return addresses, and inlined frames have none of their own.
    std::string stack_text(Index stack) {
        if (stack == kNone)
            return format(" {:#x}", (places_.intern({kNone, "[unknown]"}) + 1) * kSpacing);
        std::string text;
        for (; stack != kNone; stack = profile_.stacks[stack].parent) {
            const Frame& frame = profile_.frames[profile_.stacks[stack].frame];
            if (frame.inline_depth == 0 || profile_.stacks[stack].parent == kNone)
                text += format(" {:#x}", address_of(frame) + (text.empty() ? 0 : 1));
        }
        return text;
    }

    void write_mappings() {
        for (Index i = 0; i < places_.size(); i++) {
            auto [index, name] = places_[i];
            uint64_t start = (i + 1) * kSpacing;
            if (index == kNone) {
                out_ << format("{} frame {:x} {}\n", kHeapExtension, start, printable(name));
                continue;
            }
            const Library& library = profile_.libraries[index];
            const journal::Identity& id = library.identity;
            if (library.is_pe_or_mach_o()) {
                out_ << format("{:016x}-{:016x}: {}\n", start, start + kSpacing - 1,
                               printable(library.path));
                out_ << format("{} ids {:x} {}/{}/{}\n", kHeapExtension, id.names,
                               printable(library.debug_id), printable(library.code_id),
                               printable(library.debug_path));
                continue;
            }
            out_ << format("{:x}-{:x} r-xp 00000000 00:00 {} {}\n", start, start + kSpacing - 1,
                           id.inode, printable(library.path));
            if (library.kind == journal::ModuleKind::kBinary && library.debug_id.empty())
                out_ << format("{} identity {:x} {:x} {:x} {:x} {}\n", kHeapExtension,
                               library.code_shift, id.names, id.size,
                               static_cast<uint64_t>(id.modified), to_hex(id.build_id));
        }
    }

    const Profile& profile_;
    TextWriter out_;
    Interned<Place> places_;
};

}  // namespace

Result<> write_jemalloc(const Profile& profile, Index /*metric*/, Output& output) {
    HeapColumns heap(profile);
    if (!heap.has(kLiveBytes) || !heap.has(kLiveObjects))
        return fail("a .heap file needs a profile of the heap, as from: sonde record --heap");
    return Writer(profile, output).write();
}

}  // namespace sonde::formats
