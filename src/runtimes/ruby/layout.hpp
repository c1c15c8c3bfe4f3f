#pragma once

#include <functional>
#include <optional>
#include <span>

#include "base/error.hpp"

/// Reads CRuby's stacks from outside, and merges them with native ones. It needs no symbols but
/// those that every Ruby exports, and trusts nothing that it reads.
namespace sonde::runtimes::ruby {

/// Where one minor version keeps things. Most members are named for a structure and a field, and
/// give its offset. They are 0 where the version has no such field.
struct Layout {
    uint32_t major, minor;
    uint32_t frame_size, frame_pc, frame_iseq, frame_ep;
    /// A context is the state of one fiber. The size of its machine stack is two words later.
    uint32_t context_stack, context_stack_words, context_frame, context_tag, context_thread,
        context_machine_stack;
    uint32_t vm_ractors, vm_ractor_count, vm_main_thread, vm_lock_owner;
    uint32_t thread_ractor, thread_vm, thread_context;
    /// In 3.1, the thread itself has the handle.
    uint32_t thread_native, native_handle, thread_queue_node;
    /// These move together.
    uint32_t thread_coroutine, thread_blocking_region, thread_interrupts, thread_name;
    uint32_t iseq_body, body_words, body_code, body_path, body_base_label, body_label, body_column,
        body_lines, body_line_count, body_ranks, line_entry_size;
    uint32_t method_definition, method_owner, definition_function, definition_name;
    /// Before 3.3, a class's name is among its variables.
    uint32_t class_extension, class_variables;
    uint32_t vm_shapes, shape_size, shape_name, shape_count, shape_parent;
    uint32_t class_path, class_attached;
    uint32_t singleton_flag, last_operator, string_embedded, array_length_mask;
};

/// `version` is such as "3.4" or "3.4.8".
Result<const Layout*> layout_for(std::string_view version);

/// The tables are for x86-64. On arm64, a pthread_mutex_t is a word longer.
Layout with_long_mutexes(Layout layout);

/// The offset nearest to `usual`, in words, that `fits`. Patch releases move some fields so.
std::optional<uint32_t> probe(uint32_t usual, const std::function<bool(uint32_t)>& fits);

}  // namespace sonde::runtimes::ruby
