#include "runtimes/python/plan.hpp"

#include "runtimes/python/objects.hpp"

namespace sonde::runtimes::python {
namespace {

using Label = CapturePlan::Label;
using Register = CapturePlan::Register;
constexpr Register kZero = CapturePlan::kZero;

/// Each part of the plan mirrors the function that reads what it copies.
class PlanWriter {
public:
    PlanWriter(const Layout& layout, Address runtime) : layout_(layout), runtime_(runtime) {}

    CapturePlan write() {
        find_thread();
        plan_.set(CapturePlan::kResult, thread_);
        copy_thread();
        copy_frames();
        plan_.finish();
        return std::move(plan_);
    }

private:
    /// Goes on with the next step if `thread_` is the current thread's state and runs Python.
    void check_thread(Label otherwise) {
        // The thread pointer is the handle, or on arm64 lies just above the record at the handle.
        constexpr uint64_t kLargestRecord = 4 * kKiB;
        Label is_own = plan_.new_label();
        plan_.load(length_, thread_, layout_.thread_handle);
        plan_.set(scratch_, CapturePlan::kThreadPointer);
        plan_.add(scratch_, length_, -1);
        plan_.jump_if_below(scratch_, kLargestRecord, is_own);
        plan_.jump(otherwise);
        plan_.place(is_own);
        plan_.load(frame_, thread_, layout_.thread_frame);
        if (layout_.has_call_records()) plan_.load(frame_, frame_, layout_.call_frame);
        plan_.jump_if_equal(frame_, kZero, otherwise);
    }

    /// As Threads::find.
    void find_thread() {
        Label search = plan_.new_label();
        Label next_thread = plan_.new_label();
        Label try_thread = plan_.new_label();
        Label next_interpreter = plan_.new_label();
        Label give_up = plan_.new_label();
        Label found = plan_.new_label();
        plan_.copy_and_load(interpreter_, kZero, runtime_ + layout_.runtime_interpreters);
        plan_.jump_if_equal(interpreter_, kZero, give_up);
        plan_.copy_and_load(scratch_, interpreter_, layout_.interpreter_next);
        plan_.jump_if_below(kZero, scratch_, search);
        plan_.recall(thread_);
        plan_.jump_if_equal(thread_, kZero, search);
        check_thread(search);
        plan_.jump(found);

        plan_.place(next_interpreter);
        plan_.load(interpreter_, interpreter_, layout_.interpreter_next);
        plan_.jump_if_below(kZero, interpreter_, search);
        plan_.place(give_up);
        plan_.finish();

        plan_.place(next_thread);
        plan_.load(thread_, thread_, layout_.thread_next);
        plan_.jump(try_thread);

        plan_.place(search);
        plan_.load(thread_, interpreter_, layout_.interpreter_threads);
        plan_.place(try_thread);
        plan_.jump_if_equal(thread_, kZero, next_interpreter);
        check_thread(next_thread);
        plan_.remember(thread_);
        // A new thread's name must be read before it ends.
        plan_.wake_recorder();
        plan_.place(found);
    }

    /// As ThreadState::read, `read_calls` and `read_interpreter`.
    void copy_thread() {
        plan_.copy(thread_, 0, layout_.thread_extent());
        plan_.field(interpreter_, layout_.thread_interpreter);
        if (layout_.has_call_records()) {
            Label next_call = plan_.new_label();
            plan_.field(scratch_, layout_.thread_frame);
            plan_.place(next_call);
            plan_.copy(scratch_, 0, layout_.call_extent());
            if (layout_.minor == 11) {
                plan_.field(scratch_, layout_.call_previous);
                plan_.jump_if_below(kZero, scratch_, next_call);
            }
        }
        plan_.copy(interpreter_, layout_.interpreter_threads, kWord);
        plan_.copy(interpreter_, layout_.interpreter_collector + layout_.collector_running,
                   sizeof(int32_t));
        if (layout_.runtime_gil != 0) {
            plan_.set(scratch_, kZero, runtime_ + layout_.runtime_gil);
        } else {
            plan_.copy_and_load(scratch_, interpreter_, layout_.interpreter_gil);
        }
        plan_.copy(scratch_, layout_.gil_holder, 2 * kWord);
    }

    /// As Stack::read. Each step of this loop lengthens the program's pause for every frame.
    void copy_frames() {
        Label next_frame = plan_.new_label();
        Label done = plan_.new_label();
        Register last_python_owner = interpreter_;
        plan_.set(last_python_owner, kZero, kOwnedByNativeCode - 1);
        plan_.place(next_frame);
        plan_.jump_if_equal(frame_, kZero, done);
        // From 3.11 on, a frame mostly lies just above its caller's.
        layout_.minor >= 11 ? plan_.copy_downward(frame_, 0, layout_.frame_extent())
                            : plan_.copy(frame_, 0, layout_.frame_extent());
        plan_.field(frame_, layout_.frame_previous);
        if (layout_.minor >= 12) {
            plan_.field(scratch_, layout_.frame_owner, UINT8_MAX);
            plan_.jump_if_below(last_python_owner, scratch_, next_frame);
        }
        plan_.field(scratch_, layout_.frame_code, kWithoutTag);
        plan_.jump_if_equal(scratch_, code_, next_frame);
        plan_.set(code_, scratch_);
        copy_identity();
        plan_.jump_if_seen(code_, digest_, next_frame);
        for (uint32_t string : {layout_.code_shown_name, layout_.code_file})
            copy_content(string, layout_.string_length, layout_.ascii_content);
        copy_content(layout_.code_lines, layout_.object_length, layout_.bytes_content);
        plan_.jump(next_frame);
        plan_.place(done);
    }

    /// As CodeIdentity::read.
    void copy_identity() {
        plan_.copy(code_, layout_.code_first_line, layout_.code_extent());
        plan_.digest(digest_, kZero);
        if (layout_.has_code_versions()) return;
        Label has_file = plan_.new_label();
        plan_.field(object_, layout_.code_name - layout_.code_first_line);
        plan_.field(scratch_, layout_.code_file - layout_.code_first_line);
        plan_.jump_if_equal(scratch_, file_, has_file);
        plan_.set(file_, scratch_);
        plan_.copy_and_load(scratch_, file_, layout_.string_length);
        plan_.add(scratch_, file_);
        plan_.copy(scratch_, layout_.ascii_content - 2 * kWord, 2 * kWord);
        plan_.digest(file_digest_, kZero);
        plan_.place(has_file);
        plan_.add(digest_, file_digest_);
        plan_.copy(object_, layout_.string_hash, kWord);
        plan_.digest(digest_, digest_);
    }

    /// For the string or bytes object in a `member` of the code. The recorder itself reads the
    /// content of a long one, and of a string that is not ASCII.
    void copy_content(uint32_t member, uint32_t length, uint32_t content) {
        constexpr uint64_t kLongest = 64 * kKiB;
        Label skip = plan_.new_label();
        plan_.load(object_, code_, member);
        plan_.copy(object_, 0, content);
        plan_.field(length_, length);
        plan_.set(scratch_, kZero, kLongest);
        plan_.jump_if_below(scratch_, length_, skip);
        plan_.set(scratch_, object_, content);
        plan_.copy_range(scratch_, length_);
        plan_.place(skip);
    }

    const Layout& layout_;
    Address runtime_;
    CapturePlan plan_;
    Register interpreter_ = plan_.new_register();
    Register thread_ = plan_.new_register();
    Register frame_ = plan_.new_register();
    Register code_ = plan_.new_register();
    Register digest_ = plan_.new_register();
    Register object_ = plan_.new_register();
    Register file_digest_ = plan_.new_register();
    Register file_ = plan_.new_register();
    Register length_ = plan_.new_register();
    Register scratch_ = plan_.new_register();
};

}  // namespace

CapturePlan make_plan(const Layout& layout, Address runtime) {
    return PlanWriter(layout, runtime).write();
}

}  // namespace sonde::runtimes::python
