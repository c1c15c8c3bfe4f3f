#pragma once

#include <cstdint>

#include "base/error.hpp"
#include "base/units.hpp"

/// Reads CPython's stacks, and merges them with native ones. It needs no symbols but those that
/// every Python exports, and trusts nothing that it reads.
namespace sonde::runtimes::python {

/// Where one minor version of Python 3 keeps things. Most members are named for a structure and a
/// field, and give its offset. They are 0 where the version has no such field.
struct Layout {
    uint32_t minor, is_free_threaded;
    uint32_t runtime_interpreters, runtime_gil;
    uint32_t interpreter_next, interpreter_threads, interpreter_modules, interpreter_gil,
        interpreter_collector, collector_running, gil_holder;
    /// The handle is the thread's pthread_t.
    uint32_t thread_next, thread_interpreter, thread_handle, thread_frame;
    /// In 3.11 and 3.12, each call of the interpreter has a record on the native stack, and
    /// `thread_frame` leads to the last of those.
    uint32_t call_frame, call_previous;
    uint32_t frame_previous, frame_code, frame_position, frame_running, frame_owner;
    /// In a free-threaded 3.14, a thread can run a copy of its own of the instructions.
    uint32_t frame_code_copy, code_copies;
    uint32_t code_first_line, code_file, code_name, code_shown_name, code_lines, code_instructions;
    uint32_t object_type, object_length, bytes_content;
    uint32_t string_length, string_hash, string_state, string_kind_shift, ascii_content,
        compact_content;
    uint32_t dict_keys, dict_values, type_name, type_dict_offset, type_shared_keys;
    /// For asyncio's tasks.
    uint32_t thread_size, frame_stack_top, generator_frame, generator_state, integer_digits;

    bool has_call_records() const { return call_previous != 0; }
    /// The size of the header that every object has.
    uint32_t object_size() const { return object_length; }
    /// How much of each structure is read.
    uint32_t thread_extent() const;
    uint32_t frame_extent() const;
    uint32_t call_extent() const;
    /// From `code_first_line` on, the fields of a code object that never change.
    uint32_t code_extent() const;
    /// Whether those fields include a number that no other code object has.
    bool has_code_versions() const { return minor >= 12; }
};

/// A frame with this owner or a higher one runs no code. It lies on the native stack, and marks
/// where the interpreter was called.
constexpr uint8_t kOwnedByNativeCode = 3;
/// From 3.14 on, a reference to an object has a tag in its lowest bits.
constexpr uint64_t kWithoutTag = ~uint64_t{3};

/// `version` is as PY_VERSION_HEX. `runtime` is the start of the variable _PyRuntime, which from
/// 3.13 on is the interpreter's own table of offsets.
Result<Layout> layout_for(uint32_t version, Bytes runtime);

}  // namespace sonde::runtimes::python
