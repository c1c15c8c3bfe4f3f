#include "sonde/perf/split_bytes.hpp"

namespace sonde::perf {

SplitBytes SplitBytes::slice(size_t offset, size_t count) const noexcept {
    auto head = first.subspan(std::min(offset, first.size()));
    auto tail = second.subspan(std::min(offset - (first.size() - head.size()), second.size()));
    head = head.first(std::min(count, head.size()));
    tail = tail.first(std::min(count - head.size(), tail.size()));
    return head.empty() ? SplitBytes{tail, {}} : SplitBytes{head, tail};
}

size_t SplitBytes::copy_to(std::span<uint8_t> into, size_t offset) const noexcept {
    SplitBytes part = slice(offset, into.size());
    std::ranges::copy(part.second, std::ranges::copy(part.first, into.begin()).out);
    return part.size();
}

}  // namespace sonde::perf
