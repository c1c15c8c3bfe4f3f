#include "engines/bpf/interpreters.hpp"

#include "os/clock.hpp"

namespace sonde::engines::bpf {

using tracking::Tracker;

void Interpreters::give_plan(uint32_t pid, const runtimes::Runtime& runtime) {
    std::vector<PlanStep> steps = runtime.plan().steps();
    Plan plan{.id = plan_ids_[pid] = ++last_plan_id_};
    std::copy_n(steps.begin(), std::min<size_t>(steps.size(), kMaxPlanSteps), plan.steps);
    if (!programs_.set_plan(pid, plan))
        tracker_.sink().write(
            journal::NoteEvent{"some interpreters have only native frames: there are too many"});
}

Nanoseconds Interpreters::update(const std::function<bool(const Tracker::Process&)>& is_alive) {
    // What a plan does not copy, such as a thread's name, must be read while it is still there.
    constexpr Nanoseconds kLatestRead = 20 * kMillisecond;
    Nanoseconds now = monotonic_now();
    if (std::exchange(change_count_, tracker_.change_count()) != tracker_.change_count() ||
        now >= next_try_) {
        next_try_ = Tracker::kNever;
        for (uint32_t pid : tracker_.live_pids()) {
            if (plan_ids_.contains(pid) || !is_alive(*tracker_.find(pid))) continue;
            next_try_ = std::min(next_try_, runtimes_.update({pid, pid}));
            if (sampling::AttachedRuntime* attached = runtimes_.of(pid))
                give_plan(pid, *attached->runtime);
        }
    }
    return std::min(next_try_, plan_ids_.empty() ? Tracker::kNever : now + kLatestRead);
}

void Interpreters::forget(tracking::Moment moment, bool is_exec) {
    runtimes_.forget({moment.pid, moment.tid});
    if (!is_exec && moment.pid != moment.tid) return;
    runtimes_.forget_process(moment.pid, moment.time);
    if (plan_ids_.erase(moment.pid) != 0) programs_.remove_plan(moment.pid);
}

sampling::AttachedRuntime* Interpreters::runtime_of(const Sample& sample) {
    auto known = sample.plan_id != 0 ? plan_ids_.find(sample.head.pid) : plan_ids_.end();
    return known != plan_ids_.end() && known->second == sample.plan_id
               ? runtimes_.of(sample.head.pid)
               : nullptr;
}

tracking::Moment Interpreters::add_frames(const Sample& sample, const CopiedStack& copied,
                                          tracking::Moment moment, tracking::RawStack& stack) {
    sampling::AttachedRuntime* attached = runtime_of(sample);
    if (attached == nullptr || copied.natives().empty()) return moment;
    runtimes::Runtime& runtime = *attached->runtime;
    os::ThreadId id{moment.pid, moment.tid};
    bool is_waiting = (sample.head.flags & kOfWait) != 0;
    runtimes::NativeThread thread = attached->describe(memory_, id, copied.registers(), is_waiting);
    thread.frames = copied.natives();
    thread.plan_result = sample.plan_result;
    CopiedMemory& instant = pieces_[sample.head.cpu];
    instant.finish(sample.head, copied);
    if (thread.plan_result == 0 || !runtime.capture(instant, thread)) {
        bool lacks_frames = thread.plan_result != 0;
        if (lacks_frames) stack.end = journal::WalkEnd::kFramesUnreadable;
        if (!lacks_frames) stack.mixed = runtime.frames_of_other_threads();
        return moment;
    }
    // The thread itself may be gone by now.
    sampling::ThreadMemory later(memory_, {moment.pid, moment.pid});
    mixed_ = runtime.decode(later, thread.frames, stack.end, is_waiting);
    stack.global_lock = mixed_.thread.global_lock();
    if (runtime.is_stale(later)) {
        stack.end = journal::WalkEnd::kFramesUnreadable;
    } else {
        stack.mixed = mixed_.frames;
        stack.end = mixed_.end;
    }
    return {moment.pid, runtimes_.tid_for(moment, mixed_.thread), moment.time};
}

}  // namespace sonde::engines::bpf
