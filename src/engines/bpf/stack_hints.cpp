#include "engines/bpf/stack_hints.hpp"

#include <cstring>

namespace sonde::engines::bpf {

void StackHints::learn(const Sample& sample, CopiedStack::Use use, journal::WalkEnd end) {
    const SampleHead& head = sample.head;
    if (head.bound == kKnownEnd) return;
    Process& process = processes_[head.pid];
    ProcessHints before = process.hints;
    if (lacks_memory(end)) {
        uint64_t needed = use.missed + sizeof(Address) - sample.stack_start;
        if (use.missed + sizeof(Address) > sample.stack_end && needed <= kLargestCopy &&
            (head.flags & (kOfWait | kIsLimited)) == 0)
            lengthen(process, sample, needed);
    } else if (use.end > sample.stack_start) {
        shorten(process, sample, use.end - sample.stack_start);
        // Another walk may read a few more words of the outermost frame.
        constexpr uint64_t kMargin = 128;
        if (end == journal::WalkEnd::kRoot && !process.hints.reuses_stacks &&
            sample.stack_end - use.end > kBlockSize) {
            programs_.set_stack_end(
                {sample.stack_start / kBlockSize, sample.thread_pointer, head.pid},
                use.end + kMargin);
        }
    }
    if (std::memcmp(&before, &process.hints, sizeof before) != 0)
        programs_.set_hints(head.pid, process.hints);
}

void StackHints::lengthen(Process& process, const Sample& sample, uint64_t needed) {
    ProcessHints& hints = process.hints;
    uint64_t copied = sample.stack_end - sample.stack_start;
    if (sample.head.bound == kLearntEnd) {
        hints.reuses_stacks = true;
    } else if (sample.head.bound == kThreadPointer) {
        hints.thread_reach = 1;
    } else {
        // A copy that ends on a block's boundary has stopped at an absent page, and not at `most`.
        if (sample.stack_end % kBlockSize == 0)
            hints.least = std::max(hints.least, static_cast<uint32_t>(needed));
        process.deepest = std::max(process.deepest, 2 * std::max(needed, copied));
        hints.most = static_cast<uint32_t>(std::max<uint64_t>(2 * process.deepest, kDefaultGuess));
    }
}

void StackHints::shorten(Process& process, const Sample& sample, uint64_t used) {
    constexpr uint64_t kLargestThreadData = 64 * kKiB;
    constexpr uint64_t kEnoughWalks = 32;
    constexpr uint64_t kSmallestGuess = 32 * kKiB;
    ProcessHints& hints = process.hints;
    uint64_t copied = sample.stack_end - sample.stack_start;
    if (sample.head.bound == kThreadPointer && copied - used > kLargestThreadData) {
        auto reach = static_cast<uint32_t>(copied - used);
        hints.thread_reach = hints.thread_reach == 0 ? reach : std::min(hints.thread_reach, reach);
    } else if (sample.head.bound == kFirstAbsentPage) {
        process.deepest = std::max(process.deepest, used);
        if (++process.walks >= kEnoughWalks)
            hints.most = static_cast<uint32_t>(std::max(2 * process.deepest, kSmallestGuess));
    }
}

void StackHints::forget(uint32_t pid) {
    auto found = processes_.find(pid);
    if (found == processes_.end()) return;
    constexpr ProcessHints kDefaults{};
    if (std::memcmp(&found->second.hints, &kDefaults, sizeof kDefaults) != 0)
        programs_.set_hints(pid, kDefaults);
    processes_.erase(found);
}

}  // namespace sonde::engines::bpf
