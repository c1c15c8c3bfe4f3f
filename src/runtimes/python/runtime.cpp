#include "runtimes/python/runtime.hpp"

#include "runtimes/python/plan.hpp"
#include "runtimes/python/tasks.hpp"

namespace sonde::runtimes::python {

PythonRuntime::PythonRuntime(const Layout& layout, Address runtime, Interleaver::Options options)
    : layout_(layout), runtime_(runtime), mode_(options.mode), interleaver_(std::move(options)) {}

CapturePlan PythonRuntime::plan() const { return make_plan(layout_, runtime_); }

void PythonRuntime::read_interpreter(Memory& memory) {
    // The GIL's fields end with two mutexes and two condition variables.
    constexpr uint64_t kLargestGil = 224;
    const ThreadState& state = capture_.state;
    Address gil = layout_.runtime_gil != 0
                      ? runtime_ + layout_.runtime_gil
                      : memory.word(state.interpreter + layout_.interpreter_gil);
    capture_.waits_for_gil =
        capture_.thread.is_waiting && capture_.thread.wait_argument - gil < kLargestGil;
    // The last holder stays on record. The flag after it says whether it still has the GIL.
    capture_.holds_gil =
        memory.word(gil + layout_.gil_holder) == state.address &&
        memory.fields(gil + layout_.gil_holder + kWord, sizeof(int32_t)).at<int32_t>(0) == 1;
    Address flag = state.interpreter + layout_.interpreter_collector + layout_.collector_running;
    if (memory.fields(flag, sizeof(int32_t)).at<int32_t>(0) != 1) {
        capture_.collecting = Collecting::kNobody;
    } else if (state.next == 0 &&
               memory.word(state.interpreter + layout_.interpreter_threads) == state.address) {
        capture_.collecting = Collecting::kThisThread;
    } else {
        bool can_run =
            layout_.is_free_threaded != 0 || memory.word(gil + layout_.gil_holder) == state.address;
        capture_.collecting = can_run ? Collecting::kSomeThread : Collecting::kAnotherThread;
    }
    capture_.has_several_interpreters = threads_.has_several_interpreters(memory);
}

bool PythonRuntime::capture_from(Memory& memory, const NativeThread& thread) {
    auto state = threads_.find(memory, thread, runs_in(thread.frames));
    if (!state) return false;
    capture_ = {thread, *state, Stack::read(memory, layout_, codes_, *state)};
    read_interpreter(memory);
    return true;
}

bool PythonRuntime::capture(Memory& memory, const NativeThread& thread) {
    if (thread.plan_result != 0) return capture_from(memory, thread);
    std::vector<Address>& reads = last_reads_[thread.tid];
    read_ahead_.begin(memory, reads);
    bool is_captured = capture_from(read_ahead_, thread);
    reads = read_ahead_.used();
    return is_captured;
}

tracking::MixedFrame PythonRuntime::name_frame(Memory& memory, Frame& frame) {
    // A plan does not copy all names. The rest are read now, if the code is still there.
    if (!frame.code && !frame.identity.fields.bytes.empty() &&
        CodeIdentity::read(memory, layout_, frame.identity.address) == frame.identity)
        frame.code = codes_.find(memory, frame.identity);
    if (!frame.code) return unknown_frame_;
    return {.script = frame.code->script, .line = frame.line(memory, layout_)};
}

MixedStack PythonRuntime::decode(Memory& memory, std::span<const NativeFrame> natives,
                                 journal::WalkEnd end, bool /*is_waiting*/) {
    std::vector<tracking::MixedFrame> frames;
    frames.reserve(capture_.stack.frames.size());
    for (Frame& frame : capture_.stack.frames) frames.push_back(name_frame(memory, frame));
    if (capture_.task) return {.frames = std::move(frames), .thread = *capture_.task};

    const NativeThread& thread = capture_.thread;
    MixedStack stack{
        .thread = {.id = capture_.state.handle,
                   .name = threads_.name_of(memory, capture_.state, thread.tid, thread.own_tid),
                   .has_begun = true,
                   .waits_for_lock = capture_.waits_for_gil,
                   .holds_lock = capture_.holds_gil}};
    stack.end = interleaver_.merge(
        {.natives = natives,
         .end = capture_.stack.is_whole ? end : journal::WalkEnd::kFramesUnreadable,
         .frames = frames,
         .activations = capture_.stack.activations,
         .may_lack_callers = capture_.has_several_interpreters,
         .collecting = capture_.collecting,
         .waits_for_gil = capture_.waits_for_gil},
        stack.frames);
    if (stack.frames.empty()) stack.frames.push_back(no_frame_);
    return stack;
}

void PythonRuntime::capture_each_thread(Memory& memory,
                                        const std::function<void(Address)>& captured) {
    threads_.for_each(memory, [&](const ThreadState& thread) {
        for (Task& task : read_tasks(memory, layout_, codes_, thread)) {
            capture_ = {
                .stack = {std::move(task.frames)},
                .task = LogicalThread{
                    .id = task.address, .name = std::move(task.name), .is_lightweight = true}};
            captured(task.address);
        }
        return true;
    });
}

void PythonRuntime::forget_thread(uint32_t tid) {
    threads_.forget(tid);
    last_reads_.erase(tid);
}

}  // namespace sonde::runtimes::python
