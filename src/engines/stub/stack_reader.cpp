#include "engines/stub/stack_reader.hpp"

namespace sonde::engines::stub {
namespace {

/// The walker's StackReader.
struct TwoRangeReader {
    unwind::StackCopy first;
    unwind::StackCopy second;
    Address* missed;

    bool read(Address address, uint64_t& word) const noexcept {
        if (first.read(address, word) || second.read(address, word)) [[likely]]
            return true;
        *missed = address;
        return false;
    }
};

}  // namespace

void StackParts::clear() {
    for (Stretch& stretch : stretches_) {
        // Free a large buffer, or each of many threads could keep the memory of its deepest stack.
        if (stretch.bytes.capacity() > 2 * StackPartRecord::kMaxSize) stretch.bytes = Buffer();
        stretch.bytes.clear();
    }
    last_ = count_ = 0;
}

void StackParts::add(const StackPartRecord& part, Bytes bytes) {
    if (part.index == 0) clear();
    if (part.index != count_) return;
    if (count_++ != 0 && part.start != end()) last_ = 1;
    Stretch& stretch = stretches_[last_];
    if (stretch.bytes.empty()) stretch.start = part.start;
    if (part.start == end() && stretch.bytes.size() < kMaxStackCopy)
        stretch.bytes.insert(stretch.bytes.end(), bytes.begin(), bytes.end());
}

unwind::StackCopy StackParts::part_from(Address start, size_t size) const {
    Bytes bytes = stretches_[0].bytes;
    bytes = bytes.subspan(std::min<uint64_t>(start - stretches_[0].start, bytes.size()));
    return {start, bytes.first(std::min(size, bytes.size()))};
}

bool StackUnwinder::needs_more_than(size_t size, const StackHead& head, const StackParts& parts,
                                    const tracking::AddressSpace& space) {
    Address pointer = head.registers.get(unwind::NativeArch::kRoles.stack_pointer).value_or(0);
    Address missed = 0;
    TwoRangeReader stack{parts.part_from(pointer, size), {0, {}}, &missed};
    return lacks_memory(
        unwind::walk<unwind::NativeArch>(head.registers, stack, space, *cache_, frames_).end);
}

StackUnwinder::Outcome StackUnwinder::unwind(const StackHead& head, const StackParts& parts,
                                             const tracking::AddressSpace& space) {
    using journal::WalkEnd;
    if ((head.flags & StackHead::kCodeUnreported) != 0) return {{.end = WalkEnd::kMappingsLost}};
    Address missed = 0;
    unwind::StackCopy nothing(0, {});
    bool is_whole = parts.has_all_of(head);
    TwoRangeReader stack{is_whole ? parts.stretch(0) : nothing,
                         is_whole ? parts.stretch(1) : nothing, &missed};
    unwind::Walk walk =
        unwind::walk<unwind::NativeArch>(head.registers, stack, space, *cache_, frames_);
    return {{{}, std::span(frames_).first(walk.frame_count), walk.end, &space},
            lacks_memory(walk.end) && (head.flags & StackHead::kCopyLimited) != 0 &&
                missed + sizeof missed - parts.end() < kMaxStackCopy / 8};
}

}  // namespace sonde::engines::stub
