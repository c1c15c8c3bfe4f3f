#include "tracking/copied_functions.hpp"

#include <algorithm>

#include "os/clock.hpp"
#include "tracking/system.hpp"

namespace sonde::tracking {
namespace {

/// A smaller function could be found in generated code by chance.
constexpr uint64_t kLeastFunction = 16;
/// One search reads at most this much code, from the lowest address on.
constexpr uint64_t kMostSearched = 16 * kMiB;
constexpr uint64_t kPiece = 64 * kKiB;

Buffer read_all(uint32_t pid, Address start, uint64_t size) {
    Buffer code(size);
    code.resize(read_code(pid, start, code).size());
    return code;
}

/// Calls `visit` with the module's address of each occurrence of `pattern` in `size` bytes of
/// `mapping`.
template <class Visit>
void find_all(const Mapping& mapping, uint64_t size, std::string_view pattern, Visit visit) {
    const object::Elf& elf = *mapping.module->elf();
    Address start = mapping.start - mapping.bias;
    for (const object::Segment& segment : elf.segments()) {
        Address end = std::min(raw(segment.range.start) + segment.range.size, start + size);
        for (Address at = std::max(raw(segment.range.start), start); segment.is_code() && at < end;
             at += kPiece) {
            Buffer piece = elf.read_or_empty(
                {ImageAddress{at}, std::min(kPiece + pattern.size() - 1, end - at)});
            for (size_t found = 0; (found = as_text(piece).find(pattern, found)) < kPiece; found++)
                visit(ImageAddress{at + found});
        }
    }
}

}  // namespace

std::optional<CopiedFunctions::Copy> CopiedFunctions::search(uint32_t pid,
                                                             const AddressSpace& space,
                                                             Address address) {
    // The function has either the bytes that begin at the address, or those that end there.
    constexpr uint64_t kPatternSize = kLeastFunction / 2;
    for (Address start : {address, address + 1 - kPatternSize}) {
        Buffer pattern = read_all(pid, start, kPatternSize);
        if (pattern.size() != kPatternSize) continue;
        std::vector<Copy> found;
        uint64_t bytes_left = kMostSearched;
        int comparisons_left = 256;
        for (const Mapping& mapping : space.mappings()) {
            if (mapping.module->elf() == nullptr) continue;
            uint64_t size = std::min(mapping.end - mapping.start, bytes_left);
            bytes_left -= size;
            find_all(mapping, size, as_text(pattern), [&](ImageAddress match) {
                if (--comparisons_left < 0) return;
                auto function = mapping.module->load_image().function_at(match);
                if (!function || function->size < kLeastFunction) return;
                uint64_t bias = start - raw(match);
                Address first = raw(function->start) + bias;
                Mapping original{first, first + function->size, bias, mapping.module};
                Buffer code = mapping.module->elf()->read_or_empty(*function);
                if (original.contains(address) && read_all(pid, first, function->size) == code)
                    found.push_back({std::move(original), std::move(code)});
            });
        }
        if (found.size() == 1 && comparisons_left >= 0) return std::move(found[0]);
    }
    return std::nullopt;
}

const Mapping* CopiedFunctions::find(uint32_t pid, const AddressSpace& space, Address address,
                                     Nanoseconds time, Nanoseconds& next_search) {
    constexpr int kRestFactor = 200;
    constexpr int kLeastReadings = 2;
    auto copy = std::ranges::find_if(
        copies_, [&](const Copy& known) { return known.mapping.contains(address); });
    if (copy == copies_.end()) {
        if (misses_left_ == 0 || time < next_search) return nullptr;
        Nanoseconds start = monotonic_now();
        if (auto found = search(pid, space, address)) {
            copies_.push_back(*std::move(found));
        } else {
            misses_left_--;
            next_search = start + kRestFactor * (monotonic_now() - start);
            return nullptr;
        }
        copy = copies_.end() - 1;
    }
    if (time >= copy->read_at) {
        Nanoseconds now = monotonic_now();
        Buffer code = read_all(pid, copy->mapping.start, copy->code.size());
        // The process has ended or the memory is gone, so nothing is left to compare with.
        if (code.empty()) return nullptr;
        if (code != copy->code) {
            // The process reuses its memory for other code, which could come and go unseen.
            copies_.clear();
            misses_left_ = 0;
            return nullptr;
        }
        copy->read_at = now;
        if (++copy->readings == kLeastReadings) copy->trusted_from = now;
    }
    return time >= copy->trusted_from ? &copy->mapping : nullptr;
}

}  // namespace sonde::tracking
