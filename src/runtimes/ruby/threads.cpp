#include "runtimes/ruby/threads.hpp"

#include "runtimes/ruby/objects.hpp"

namespace sonde::runtimes::ruby {
namespace {

/// It also ends the walk of a list that is being changed.
constexpr size_t kMostThreads = 1 << 15;
constexpr uint64_t kLargestRactor = 2 * kKiB;

}  // namespace

std::optional<ThreadState> Threads::read(Memory& memory, Address address, Address context) const {
    ThreadState state{address};
    if (context == 0 || !memory.read(std::array{state.thread.from(address, thread_size()),
                                                state.context.from(context, context_size())})) {
        state.thread = memory.fields(address, thread_size());
        context = 0;
    }
    if (state.thread.at(layout_.thread_vm) != vm_) return std::nullopt;
    if (Address present = state.thread.at(layout_.thread_context); present != context)
        state.context = memory.fields(present, context_size());
    state.is_lightweight =
        layout_.thread_coroutine != 0 && state.thread.at(layout_.thread_coroutine) != 0;
    if (state.context.at(layout_.context_machine_stack) == 0)
        state.handle = memory.word(
            layout_.native_handle +
            (layout_.thread_native != 0 ? state.thread.at(layout_.thread_native) : address));
    return state.context.at(layout_.context_thread) == address ? std::optional(std::move(state))
                                                               : std::nullopt;
}

Threads::Known Threads::stack_of(const ThreadState& state) const {
    // The handle points to the top of the thread's stack, of which little is in use by then.
    constexpr uint64_t kUsedAtTheStart = 64 * kKiB;
    if (state.handle != 0) return {state.address, 0, state.handle, kUsedAtTheStart};
    return {state.address, state.thread.at(layout_.thread_context),
            state.context.at(layout_.context_machine_stack),
            state.context.at(layout_.context_machine_stack + 2 * kWord)};
}

bool Threads::is_vm(Memory& memory, Address vm) const {
    Address main = memory.word(vm + layout_.vm_main_thread);
    return main != 0 && memory.word(main + layout_.thread_vm) == vm &&
           memory.word(memory.word(main + layout_.thread_context) + layout_.context_thread) == main;
}

bool Threads::begin(Memory& memory, Address vm) {
    vm_ = vm;
    Address main = memory.word(vm + layout_.vm_main_thread);
    Address context = memory.word(main + layout_.thread_context);
    // The place of an exception handler is on the machine stack.
    Address tag = memory.word(context + layout_.context_tag);
    auto stack = probe(layout_.context_machine_stack, [&](uint32_t at) {
        Known known{main, context, memory.word(context + at),
                    memory.word(context + at + 2 * kWord)};
        return tag != 0 && known.holds(tag) && known.stack_size < known.stack_end / 2;
    });
    auto interrupts = probe(layout_.thread_interrupts, [&](uint32_t at) {
        return Object(memory, memory.word(main + at)).is(Type::kArray) &&
               Object(memory, memory.word(main + at + kWord)).is(Type::kArray);
    });
    if (!stack || !interrupts) return false;
    layout_.context_machine_stack = *stack;
    uint32_t shift = *interrupts - layout_.thread_interrupts;
    for (uint32_t* field : {&layout_.thread_coroutine, &layout_.thread_blocking_region,
                            &layout_.thread_interrupts, &layout_.thread_name})
        *field += *field != 0 ? shift : 0;

    // The main ractor comes first, and the one node of its ring of threads that is none is its own.
    Address ractor = memory.word(main + layout_.thread_ractor);
    ractor_node_ = memory.word(vm + layout_.vm_ractors) - ractor;
    Address node = main;
    for (size_t i = 0; i < kMostThreads && memory.word(node + layout_.thread_vm) == vm; i++)
        node = memory.word(node);
    ractor_threads_ = node - ractor;
    return ractor_node_ < kLargestRactor && ractor_threads_ < kLargestRactor;
}

std::vector<ThreadState> Threads::list(Memory& memory) {
    std::vector<ThreadState> states;
    size_t steps = 0;
    auto walk = [&](Address head, const auto& visit) {
        for (Address node = memory.word(head); node != head && node != 0 && steps++ < kMostThreads;
             node = memory.word(node))
            visit(node);
    };
    walk(vm_ + layout_.vm_ractors, [&](Address ractor) {
        walk(ractor - ractor_node_ + ractor_threads_, [&](Address thread) {
            if (auto state = read(memory, thread)) states.push_back(*std::move(state));
        });
    });
    known_.clear();
    for (const ThreadState& state : states) known_.push_back(stack_of(state));
    return states;
}

std::optional<ThreadState> Threads::find(Memory& memory, uint32_t tid, Address stack_pointer,
                                         bool must_find) {
    auto [last, is_new] = last_on_.try_emplace(tid);
    bool is_fresh = false;
    auto try_thread = [&, &found = last->second](Known known) {
        auto state = known.thread != 0 ? read(memory, known.thread, known.context) : std::nullopt;
        // An ended thread keeps its handle, while its stack goes to another. Only Ruby's list tells
        // it from one that has not begun.
        if (!state || (state->handle != 0 && !is_fresh) || !stack_of(*state).holds(stack_pointer))
            return std::optional<ThreadState>();
        found = {stack_of(*state), !state->is_lightweight};
        return state;
    };
    auto try_known = [&]() -> std::optional<ThreadState> {
        for (const Known& known : known_) {
            if (auto state = try_thread(known.holds(stack_pointer) ? known : Known())) return state;
        }
        return std::nullopt;
    };
    if (auto state = try_thread(last->second.known)) return state;
    if (auto state = try_known(); state || (!is_new && !must_find)) return state;
    list(memory);
    is_fresh = true;
    return try_known();
}

bool Threads::is_dedicated(uint32_t tid) const {
    auto last = last_on_.find(tid);
    return last != last_on_.end() && last->second.is_dedicated;
}

bool Threads::waits_for_lock(Memory& memory, Address thread) const {
    // It is in its ractor's queue. A node that has left a list may still point into it.
    Address node = thread + layout_.thread_queue_node;
    Address next = memory.word(node);
    return next != node && memory.word(next + kWord) == node;
}

}  // namespace sonde::runtimes::ruby
