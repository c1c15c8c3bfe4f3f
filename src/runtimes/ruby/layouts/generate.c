// Prints the members of a ruby::Layout, from Ruby's own headers. scripts/ruby-layout builds it.
#ifndef MERGED_HEADER
// clang-format off
#include <ruby/ruby.h>
#include "vm_core.h"
#include "iseq.h"
#include "internal/class.h"
// clang-format on
#endif

#define VERSION (100 * MAJOR + MINOR)
#define VALUE_OF(name, value) printf(".%s = %lu,\n", #name, (unsigned long)(value))
#define OFFSET(name, type, member) VALUE_OF(name, __builtin_offsetof(type, member))
#define IN_CLASS(name, member) \
    VALUE_OF(name, sizeof(struct RClass) + __builtin_offsetof(rb_classext_t, member))

typedef struct rb_iseq_constant_body Body;

static void print_stacks(void) {
    VALUE_OF(frame_size, sizeof(rb_control_frame_t));
    OFFSET(frame_pc, rb_control_frame_t, pc);
    OFFSET(frame_iseq, rb_control_frame_t, iseq);
    OFFSET(frame_ep, rb_control_frame_t, ep);
    OFFSET(context_stack, rb_execution_context_t, vm_stack);
    OFFSET(context_stack_words, rb_execution_context_t, vm_stack_size);
    OFFSET(context_frame, rb_execution_context_t, cfp);
    OFFSET(context_tag, rb_execution_context_t, tag);
    OFFSET(context_thread, rb_execution_context_t, thread_ptr);
    OFFSET(context_machine_stack, rb_execution_context_t, machine.stack_start);
}

static void print_threads(void) {
    OFFSET(vm_ractors, rb_vm_t, ractor.set);
    OFFSET(vm_ractor_count, rb_vm_t, ractor.cnt);
    OFFSET(vm_main_thread, rb_vm_t, ractor.main_thread);
    OFFSET(vm_lock_owner, rb_vm_t, ractor.sync.lock_owner);
    OFFSET(thread_ractor, rb_thread_t, ractor);
    OFFSET(thread_vm, rb_thread_t, vm);
    OFFSET(thread_context, rb_thread_t, ec);
#if VERSION < 302
    OFFSET(native_handle, rb_thread_t, thread_id);
    OFFSET(thread_queue_node, rb_thread_t, native_thread_data.node.gvl);
#else
    OFFSET(thread_native, rb_thread_t, nt);
    OFFSET(native_handle, struct rb_native_thread, thread_id);
    OFFSET(thread_queue_node, rb_thread_t, sched.node.readyq);
#endif
#if VERSION >= 303
    OFFSET(thread_coroutine, rb_thread_t, sched.context);
#endif
    OFFSET(thread_blocking_region, rb_thread_t, blocking_region_buffer);
    OFFSET(thread_interrupts, rb_thread_t, pending_interrupt_queue);
    OFFSET(thread_name, rb_thread_t, name);
}

static void print_code(void) {
    OFFSET(iseq_body, rb_iseq_t, body);
    OFFSET(body_words, Body, iseq_size);
    OFFSET(body_code, Body, iseq_encoded);
    OFFSET(body_path, Body, location.pathobj);
    OFFSET(body_base_label, Body, location.base_label);
    OFFSET(body_label, Body, location.label);
    OFFSET(body_column, Body, location.code_location.beg_pos.column);
    OFFSET(body_lines, Body, insns_info.body);
    OFFSET(body_line_count, Body, insns_info.size);
    OFFSET(body_ranks, Body, insns_info.succ_index_table);
    VALUE_OF(line_entry_size, sizeof(struct iseq_insn_info_entry));
    OFFSET(method_definition, rb_callable_method_entry_t, def);
    OFFSET(method_owner, rb_callable_method_entry_t, owner);
    OFFSET(definition_function, struct rb_method_definition_struct, body.cfunc.func);
    OFFSET(definition_name, struct rb_method_definition_struct, original_id);
}

static void print_objects(void) {
#if VERSION < 302
    OFFSET(class_extension, struct RClass, ptr);
    OFFSET(class_variables, rb_classext_t, iv_tbl);
#elif VERSION < 303
    IN_CLASS(class_variables, iv_ptr);
    OFFSET(vm_shapes, rb_vm_t, shape_list);
    VALUE_OF(shape_size, sizeof(rb_shape_t));
    OFFSET(shape_name, rb_shape_t, edge_name);
    OFFSET(shape_count, rb_shape_t, next_iv_index);
    OFFSET(shape_parent, rb_shape_t, parent_id);
#else
    IN_CLASS(class_path, classpath);
    IN_CLASS(class_attached, as.singleton_class.attached_object);
#endif
    VALUE_OF(singleton_flag, RUBY_FL_SINGLETON);
    VALUE_OF(last_operator, tLAST_OP_ID);
    OFFSET(string_embedded, struct RString, as.embed.ary);
    VALUE_OF(array_length_mask, RARRAY_EMBED_LEN_MASK);
}

int main(void) {
    printf("// Made by scripts/ruby-layout.\n");
    VALUE_OF(major, MAJOR);
    VALUE_OF(minor, MINOR);
    print_stacks();
    print_threads();
    print_code();
    print_objects();
}
