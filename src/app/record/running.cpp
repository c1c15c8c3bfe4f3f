#include "app/record/running.hpp"

#include "debugger/debugger.hpp"
#include "os/cgroup/cgroup.hpp"
#include "os/clock.hpp"

namespace sonde::record {

Running::Running(const Options& options, Feedback& feedback)
    : options_(options), feedback_(feedback) {
    constexpr size_t kMostNamed = 5;
    if (options.whole_system) description_ = "all processes";
    if (!options.cgroup.empty()) description_ = "cgroup " + options.cgroup;
    for (uint32_t pid : options.pids) {
        targets_.push_back({pid, debugger::describe_process(pid)});
        description_ += (description_.empty() ? "" : ", ") + targets_.back().title;
    }
    if (targets_.size() > kMostNamed) description_ = counted(targets_.size(), "process");
}

Result<> Running::start() {
    start_ = monotonic_now();
    for (Target& target : targets_) {
        auto status = os::process_status(target.pid).value_or(os::TaskStatus{});
        target.born = status.born;
        target.first = target.last = {status.user, status.kernel};
    }
    feedback_.note(format(
        "recording {}{}", description_,
        options_.duration > 0 ? " for " + duration_text(options_.duration) : ". Ctrl-C stops"));
    return {};
}

bool Running::is_over(engines::Engine& engine, Nanoseconds /*now*/) {
    return is_over_ || (!targets_.empty() && engine.targets_gone());
}

void Running::poll_targets() {
    for (Target& target : targets_) {
        if (target.has_exited) continue;
        auto status = os::process_status(target.pid);
        bool is_same = status && status->born == target.born;
        if (is_same) target.last = {status->user, status->kernel};
        // An exiting process gives up its memory first, and only its main thread may have exited.
        target.has_exited = !is_same || (status->mapped_size == 0 && !status->is_kernel_thread &&
                                         os::threads_of(target.pid).size() < 2);
        if (target.has_exited)
            feedback_.note(format("{} has exited, {} into the recording", target.title,
                                  duration_text(monotonic_now() - start_)));
    }
}

void Running::check(engines::Engine& engine, Nanoseconds /*now*/, Nanoseconds /*cpu_time*/) {
    poll_targets();
    if (options_.cgroup.empty()) return;
    auto members = os::processes_in_cgroup(options_.cgroup);
    if (!members) {
        feedback_.note(format("{} has been removed", options_.cgroup));
        is_over_ = true;
        return;
    }
    for (uint32_t pid : *members) std::ignore = engine.follow(pid);
}

journal::UsageEvent Running::usage(engines::Engine& engine) {
    poll_targets();
    launch::CpuTimes used;
    for (const Target& target : targets_) {
        used = {used.user + target.last.user - target.first.user,
                used.kernel + target.last.kernel - target.first.kernel};
    }
    return usage_of(engine.measure_cpu_time(), used);
}

}  // namespace sonde::record
