#include "runtimes/python/stack.hpp"

#include <algorithm>

namespace sonde::runtimes::python {
namespace {

constexpr size_t kMostFrames = 1 << 18;

/// The record that Python 3.11 has of one call of the interpreter.
struct Call {
    Address address = 0;
    Address last_frame = 0;
};

/// The innermost first.
std::vector<Call> read_calls(Memory& memory, const Layout& layout, Address address) {
    std::vector<Call> calls;
    while (calls.size() < kMostFrames) {
        Fields fields = memory.fields(address, layout.call_extent());
        if (fields.at(layout.call_frame) == 0) break;
        calls.push_back({address, fields.at(layout.call_frame)});
        address = fields.at(layout.call_previous);
    }
    return calls;
}

}  // namespace

Frame Frame::read(Memory& memory, const Layout& layout, CodeCache& codes, const Fields& fields,
                  const Frame* callee) {
    Frame frame;
    Address code = fields.at(layout.frame_code) & kWithoutTag;
    if (callee != nullptr && callee->identity.address == code) {
        frame = *callee;
    } else {
        frame.identity = CodeIdentity::read(memory, layout, code);
        frame.code = codes.find(memory, frame.identity);
    }
    frame.position = fields.at(layout.frame_position);
    if (layout.code_copies != 0) frame.code_copy = fields.at<uint32_t>(layout.frame_code_copy);
    return frame;
}

uint32_t Frame::line(Memory& memory, const Layout& layout) const {
    if (layout.code_instructions == 0) {
        // In 3.10 it counts instructions, which have two bytes.
        return code->lines.line_at(int64_t{static_cast<int32_t>(position)} *
                                   (layout.minor == 10 ? 2 : 1));
    }
    Address start = identity.address + layout.code_instructions;
    if (code_copy != 0) {
        Address& copy = code->copies[code_copy];
        // The array of copies begins with its size.
        if (copy == 0)
            copy = memory.word(memory.word(identity.address + layout.code_copies) +
                               (uint64_t{code_copy} + 1) * kWord);
        if (copy == 0) return 0;
        start = copy;
    }
    return code->lines.line_at(static_cast<int64_t>(position - start));
}

Stack Stack::read(Memory& memory, const Layout& layout, CodeCache& codes,
                  const ThreadState& thread) {
    Stack stack;
    std::vector<Call> calls;
    if (layout.minor == 11) calls = read_calls(memory, layout, thread.call);
    size_t next_call = 1;
    // Until the end, the frames are counted from the leaf.
    auto end_activation = [&](Address anchor) {
        stack.activations.push_back({stack.frames.size(), anchor});
    };
    for (Address address = thread.frame; address != 0;) {
        Fields fields = memory.fields(address, layout.frame_extent());
        stack.is_whole = !fields.bytes.empty() &&
                         std::max(stack.frames.size(), stack.activations.size()) < kMostFrames;
        if (!stack.is_whole) break;
        if (next_call < calls.size() && calls[next_call].last_frame == address)
            end_activation(calls[next_call++ - 1].address);
        if (layout.minor >= 12 && fields.at<uint8_t>(layout.frame_owner) >= kOwnedByNativeCode) {
            end_activation(address);
        } else {
            stack.frames.push_back(
                Frame::read(memory, layout, codes, fields,
                            stack.frames.empty() ? nullptr : &stack.frames.back()));
            if (layout.minor < 11) end_activation(0);
        }
        address = fields.at(layout.frame_previous);
        // In 3.9, a generator that passes on an exception shows its frame without its callers.
        if (layout.frame_running != 0 && address == 0 && stack.frames.size() > 1)
            stack.is_whole = fields.at<uint8_t>(layout.frame_running) != 0;
    }
    if (!calls.empty()) end_activation(calls[next_call - 1].address);
    // Otherwise the walk began at a record that the interpreter had not filled in yet.
    stack.is_whole &= next_call >= calls.size();
    std::ranges::reverse(stack.frames);
    std::ranges::reverse(stack.activations);
    for (Activation& activation : stack.activations)
        activation.first_frame = stack.frames.size() - activation.first_frame;
    return stack;
}

}  // namespace sonde::runtimes::python
