#include "runtimes/python/threads.hpp"

#include <bit>

#include "runtimes/python/objects.hpp"
#include "unwind/arch.hpp"

namespace sonde::runtimes::python {
namespace {

/// It also ends the walk of a list that is being changed.
constexpr size_t kMostThreads = 1 << 15;

/// A pthread_t points to the C library's record of the thread, in which the kernel keeps its id.
/// The id that Python itself has is missing before 3.11.
bool is_handle_of(Memory& memory, Address handle, uint32_t own_tid) {
    // In glibc, and in musl.
    constexpr auto kOffsets = unwind::kNativeCpu == journal::Cpu::kArm64 ? std::array{0xd0, 0x20}
                                                                         : std::array{0x2d0, 0x30};
    return std::ranges::any_of(kOffsets, [&](int offset) {
        return memory.fields(handle + offset, sizeof own_tid).at<uint32_t>(0) == own_tid;
    });
}

}  // namespace

ThreadState ThreadState::read(Memory& memory, const Layout& layout, Address address) {
    Fields fields = memory.fields(address, layout.thread_extent());
    ThreadState state{.address = address,
                      .next = fields.at(layout.thread_next),
                      .interpreter = fields.at(layout.thread_interpreter),
                      .handle = fields.at(layout.thread_handle),
                      .frame = fields.at(layout.thread_frame)};
    if (layout.has_call_records()) {
        state.call = state.frame;
        state.frame = memory.fields(state.call, layout.call_extent()).at(layout.call_frame);
    }
    return state;
}

void Threads::for_each(Memory& memory, const std::function<bool(const ThreadState&)>& visit) const {
    size_t steps = 0;
    for (Address interpreter = memory.word(runtime_ + layout_.runtime_interpreters);
         interpreter != 0 && steps++ < kMostThreads;
         interpreter = memory.word(interpreter + layout_.interpreter_next)) {
        Address address = memory.word(interpreter + layout_.interpreter_threads);
        while (address != 0 && steps++ < kMostThreads) {
            ThreadState state = ThreadState::read(memory, layout_, address);
            if (state.interpreter != interpreter) break;
            if (!visit(state)) return;
            address = state.next;
        }
    }
}

bool Threads::has_several_interpreters(Memory& memory) const {
    Address newest = memory.word(runtime_ + layout_.runtime_interpreters);
    return memory.word(newest + layout_.interpreter_next) != 0;
}

std::optional<ThreadState> Threads::find(Memory& memory, const NativeThread& thread,
                                         bool must_find) {
    if (thread.plan_result != 0) return ThreadState::read(memory, layout_, thread.plan_result);
    auto is_its_own = [&](const ThreadState& state) {
        return state.frame != 0 && is_handle_of(memory, state.handle, thread.own_tid);
    };
    Known& known = known_[thread.tid];
    // The thread may have called into a newer interpreter since.
    bool has_several = has_several_interpreters(memory);
    if (known.state != 0 && !has_several) {
        ThreadState state = ThreadState::read(memory, layout_, known.state);
        if (is_its_own(state)) return state;
    }
    bool is_new = !std::exchange(known.has_searched, true);
    if (!is_new && !must_find && !(has_several && known.state != 0)) return std::nullopt;
    std::optional<ThreadState> found;
    for_each(memory, [&](const ThreadState& state) {
        if (is_its_own(state)) found = state;
        return !found;
    });
    known.state = found ? found->address : 0;
    return found;
}

std::string Threads::name_of(Memory& memory, const ThreadState& state, uint32_t tid,
                             uint32_t own_tid) {
    // Reading a name is slow, and most are set before their thread starts.
    constexpr uint64_t kSamplesPerRead = 64;
    Known& known = known_[tid];
    known.sample_count++;
    if (!std::has_single_bit(known.sample_count) && known.sample_count % kSamplesPerRead != 0)
        return known.name;
    Objects objects(memory, layout_);
    Address& active = active_threads_[state.interpreter];
    if (active == 0) {
        Address modules = memory.word(state.interpreter + layout_.interpreter_modules);
        active = objects.module_variable(objects.lookup(modules, "threading"), "_active");
    }
    auto name = objects.string(objects.attribute(objects.lookup(active, state.handle), "_name"));
    // A later thread can have the same handle.
    if (name && is_handle_of(memory, state.handle, own_tid)) known.name = *std::move(name);
    return known.name;
}

}  // namespace sonde::runtimes::python
