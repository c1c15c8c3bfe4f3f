#pragma once

#include <csignal>

#include "lib/stub/channel.hpp"

/// Copies the calling thread's stack to the recorder, which unwinds it. All of it is signal-safe.
namespace sonde::stub {

/// The part of a thread's own stack that can be read without asking the kernel.
struct StackBounds {
    Address low = 0;
    Address top = 0;
};
extern SONDE_THREAD_LOCAL StackBounds own_stack;

using LabelReader = size_t (*)(char* buffer) noexcept;
/// Null unless the program uses the labels of a libsonde.
extern constinit std::atomic<LabelReader> label_reader;

/// Sends the used part of the stack that `head.registers` are on, and fills in the rest of `head`.
/// `alternate` is the thread's stack for signal handlers, if known. False if there is no space.
bool send_stack(StackHead& head, bool is_for_heap, const stack_t& alternate = {}) noexcept;

/// Sends a record of `size` bytes, then `texts`, then the thread's labels.
bool send_with_labels(RecordKind kind, const void* record, size_t size,
                      std::initializer_list<std::string_view> texts = {}) noexcept;

}  // namespace sonde::stub
