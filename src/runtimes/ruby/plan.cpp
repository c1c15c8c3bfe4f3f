// The capture plan, which copies inside an interrupt what the rest reads of a thread that stands
// still.
#include "runtimes/ruby/vm.hpp"

namespace sonde::runtimes::ruby {

using Label = CapturePlan::Label;
using Register = CapturePlan::Register;

void Threads::write_plan(CapturePlan& plan) const {
    constexpr Register kZero = CapturePlan::kZero;
    Register ractor = plan.new_register();
    Register thread = plan.new_register();
    Register context = plan.new_register();
    Register first = plan.new_register();
    Register second = plan.new_register();
    Label found = plan.new_label();
    auto jump_if_on_its_stack = [&] {
        plan.load(context, thread, layout_.thread_context);
        plan.load(first, context, layout_.context_machine_stack);
        plan.add(first, CapturePlan::kStackPointer, -1);
        plan.load(second, context, layout_.context_machine_stack + 2 * kWord);
        plan.jump_if_below(first, second, found);
    };
    Label search = plan.new_label();
    Label next_ractor = plan.new_label();
    Label next_thread = plan.new_label();
    Label give_up = plan.new_label();
    plan.recall(thread);
    plan.load(first, thread, layout_.thread_vm);
    plan.set(second, kZero, vm_);
    plan.add(first, second, -1);
    plan.jump_if_below(kZero, first, search);
    jump_if_on_its_stack();

    // Both lists are rings, which begin and end at a head.
    plan.place(search);
    plan.set(ractor, kZero, vm_ + layout_.vm_ractors);
    plan.place(next_ractor);
    plan.load(ractor, ractor, 0);
    plan.set(first, kZero, vm_ + layout_.vm_ractors);
    plan.jump_if_equal(ractor, first, give_up);
    plan.jump_if_equal(ractor, kZero, give_up);
    plan.set(thread, ractor, ractor_threads_ - ractor_node_);
    plan.place(next_thread);
    plan.load(thread, thread, 0);
    plan.set(first, ractor, ractor_threads_ - ractor_node_);
    plan.jump_if_equal(thread, first, next_ractor);
    plan.jump_if_equal(thread, kZero, next_ractor);
    jump_if_on_its_stack();
    plan.jump(next_thread);
    plan.place(give_up);
    plan.finish();

    plan.place(found);
    plan.remember(thread);
    plan.set(CapturePlan::kResult, thread);
    plan.copy(thread, 0, thread_size());
    plan.field(first, layout_.thread_queue_node);
    plan.copy(first, kWord, kWord);
    plan.copy(context, 0, context_size());
}

CapturePlan Vm::plan() const {
    constexpr Register kZero = CapturePlan::kZero;
    CapturePlan plan;
    threads_.write_plan(plan);
    Register frame = plan.new_register();
    Register end = plan.new_register();
    Register environment = plan.new_register();
    Register object = plan.new_register();
    plan.field(frame, layout_.context_frame);
    plan.field(end, layout_.context_stack);
    plan.field(object, layout_.context_stack_words);
    plan.add(end, object, kWord);
    plan.copy(kZero, address_, layout_.vm_lock_owner + kWord);
    // The recorder reads iseqs and methods itself, and must do so before they can be collected.
    auto wake_if_new = [&] {
        Label is_known = plan.new_label();
        plan.jump_if_equal(object, kZero, is_known);
        plan.jump_if_seen(object, kZero, is_known);
        plan.wake_recorder();
        plan.place(is_known);
    };
    if (collector_) {
        // After a collection it checks all that it knows.
        Label is_same_epoch = plan.new_label();
        plan.copy(kZero, collector_address_ + collector_->flags, 1);
        plan.copy_and_load(object, kZero, collector_address_ + collector_->count);
        plan.jump_if_seen(kZero, object, is_same_epoch);
        plan.wake_recorder();
        plan.place(is_same_epoch);
    }
    Label next_frame = plan.new_label();
    Label has_frame = plan.new_label();
    plan.jump(has_frame);
    plan.place(next_frame);
    plan.copy_upward(frame, layout_.frame_size);
    plan.field(environment, layout_.frame_ep);
    plan.field(object, layout_.frame_iseq);
    wake_if_new();
    plan.copy_downward(environment, kWord - sizeof(Environment), sizeof(Environment));
    plan.field(object, offsetof(Environment, method));
    // Special variables can stand in the method's place, and may soon be collected.
    plan.copy(object, 0, Object::kSize);
    wake_if_new();
    plan.set(frame, frame, layout_.frame_size);
    plan.place(has_frame);
    plan.jump_if_below(frame, end, next_frame);
    plan.finish();
    return plan;
}

}  // namespace sonde::runtimes::ruby
