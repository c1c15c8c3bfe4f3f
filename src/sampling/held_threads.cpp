#include "sampling/held_threads.hpp"

#include <algorithm>

namespace sonde::sampling {

bool HeldThreads::has_runtime(os::ThreadId id, const tracking::AddressSpace& space) {
    runtimes_.update(id, false, &space);
    return runtimes_.detected(id.pid) != nullptr;
}

void HeldThreads::note_thread(os::ThreadId id) {
    constexpr size_t kMostThreads = 4096;
    if (threads_.size() == kMostThreads) {
        for (auto [tid, pid] : std::exchange(threads_, {})) runtimes_.forget({pid, tid});
    }
    threads_[id.tid] = id.pid;
}

const runtimes::LogicalThread* HeldThreads::add_frames(const StoppedThread& thread,
                                                       const std::function<bool()>& is_held,
                                                       tracking::RawStack& stack) {
    if (stack.space == nullptr || stack.user.empty() || !has_runtime(thread.id, *stack.space))
        return nullptr;
    const AttachedRuntime* attached = runtimes_.of(thread.id.pid);
    if (attached == nullptr) return nullptr;
    note_thread(thread.id);
    walker_.read_live(thread);
    std::optional<tracking::RawStack> whole;
    if (is_held()) whole = walker_.walk(*stack.space);
    if (!whole || !is_held()) {
        if (std::ranges::any_of(stack.user, [&](Address address) {
                const tracking::Mapping* mapping = stack.space->mapping_at(address);
                return mapping != nullptr && attached->is_in(*mapping);
            }))
            stack.end = journal::WalkEnd::kFramesUnreadable;
        return nullptr;
    }
    std::span left_out(whole->user.begin(), std::ranges::find(whole->user, stack.user[0]));
    stack.mixed = whole->mixed;
    while (!stack.mixed.empty() && !stack.mixed.back().script &&
           std::ranges::count(left_out, stack.mixed.back().address) != 0)
        stack.mixed = stack.mixed.first(stack.mixed.size() - 1);
    if (!stack.mixed.empty()) stack.end = whole->end;
    return walker_.logical_thread();
}

}  // namespace sonde::sampling
