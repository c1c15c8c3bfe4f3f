#include "perf/diagnosis.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "sonde/perf/builder.hpp"

namespace sonde::perf {
namespace {

/// The kernel rejects unknown flags before any check of permission, so any other answer comes from
/// something in front of it.
bool is_filtered(const perf_event_attr& attributes, Kernel& kernel) {
    return kernel.open(attributes, 0, -1, -1, ~0UL) != -EINVAL;
}

Error explain_refusal(int code, const perf_event_attr& attributes, Target target, Kernel& kernel) {
    auto paranoid = kernel_setting("perf_event_paranoid", kernel);
    if (is_filtered(attributes, kernel)) {
        if (!paranoid) {
            return {
                "this kernel or sandbox has no perf_event_open. Use a kernel built with "
                "CONFIG_PERF_EVENTS",
                code, Cause::kUnsupported};
        }
        return {
            "a seccomp filter forbids perf_event_open, as containers do by default. Allow that "
            "system call in the filter. With Docker: docker run --cap-add PERFMON",
            code, Cause::kSeccomp};
    }
    long needed =
        attributes.exclude_kernel && (attributes.sample_type & PERF_SAMPLE_PHYS_ADDR) == 0 ? 2 : 1;
    bool is_wide = target.pid == -1 || target.is_cgroup;
    if (is_wide) needed = 0;
    if (attributes.type == PERF_TYPE_TRACEPOINT && (attributes.sample_type & PERF_SAMPLE_RAW) != 0)
        needed = -1;
    if (paranoid && *paranoid > needed) {
        bool user_would_do = *paranoid == 2 && needed == 1 && !attributes.exclude_kernel &&
                             !attributes.exclude_user && !Builder(attributes).needs_kernel();
        return {"perf_event_open is denied because kernel.perf_event_paranoid is " +
                    std::to_string(*paranoid) +
                    (user_would_do ? ". Leave out the kernel (:u), run" : ". Run") +
                    // Above 2, which only some distributions have, CAP_PERFMON does not do.
                    (*paranoid > 2 ? " as root or with CAP_SYS_ADMIN" : " as root") +
                    ", or try: sudo sysctl kernel.perf_event_paranoid=" + std::to_string(needed),
                code, Cause::kParanoid};
    }
    return {
        "perf_event_open is denied although kernel.perf_event_paranoid allows it: the target is "
        "privileged or another user's, or a security module such as SELinux forbids it. Run as "
        "root, or see the audit log",
        code, Cause::kPermission};
}

Error explain_invalid(const perf_event_attr& attributes, Target target, bool joins_group,
                      Kernel& kernel) {
    auto invalid = [](std::string message) {
        return Error{std::move(message), EINVAL, Cause::kInvalid};
    };
    auto highest = kernel_setting("perf_event_max_sample_rate", kernel);
    if (attributes.freq && highest && attributes.sample_freq > static_cast<uint64_t>(*highest))
        return invalid("the frequency is above kernel.perf_event_max_sample_rate, which is " +
                       std::to_string(*highest));
    auto cpus = online_cpus(kernel);
    if (target.cpu != -1 && cpus && std::ranges::count(*cpus, target.cpu) == 0)
        return {"CPU " + std::to_string(target.cpu) + " is not online", EINVAL, Cause::kNoTarget};
    if (attributes.type == PERF_TYPE_BREAKPOINT)
        return invalid(
            "the CPU cannot set this breakpoint. It watches 1, 2, 4 or 8 aligned bytes, "
            "and x86 cannot watch reads alone");
    if (joins_group)
        return invalid(
            "the event does not fit into its group: the hardware has too few counters, or "
            "the events belong to different units");
    return invalid(
        "the kernel does not take this event with these settings, or is too old for them");
}

}  // namespace

Error plain_failure(const std::string& call, int code) {
    Cause cause = code == EMFILE || code == ENFILE  ? Cause::kDescriptors
                  : code == EACCES || code == EPERM ? Cause::kPermission
                                                    : Cause::kOther;
    return {call + " failed: " + std::generic_category().message(code), code, cause};
}

Error explain_open_failure(int code, const perf_event_attr& attributes, Target target,
                           bool joins_group, Kernel& kernel) {
    switch (code) {
        case EACCES:
        case EPERM:
        case ENOSYS: return explain_refusal(code, attributes, target, kernel);
        case EINVAL: return explain_invalid(attributes, target, joins_group, kernel);
        case ENOENT:
        case ENODEV:
        case ENXIO:
            return {
                "this machine does not offer the event; virtual machines often have no counters",
                code, Cause::kUnsupported};
        case EOPNOTSUPP:
            return {
                "this machine cannot sample the event, or not with that precision or those fields",
                code, Cause::kUnsupported};
        case E2BIG:
            return {joins_group ? "the group has too many events"
                                : "the kernel is too old for one of the event's settings",
                    code, joins_group ? Cause::kInvalid : Cause::kUnsupported};
        case EMFILE:
            return {"perf_event_open ran out of file descriptors. Raise the limit with ulimit -n",
                    code, Cause::kDescriptors};
        case ESRCH: return {"there is no such thread or process", code, Cause::kNoTarget};
        case EBADF:
            if (!target.is_cgroup) break;
            return {
                "that is no cgroup with the perf_event controller. With cgroup v1, give its "
                "folder under /sys/fs/cgroup/perf_event",
                code, Cause::kNoTarget};
        case EBUSY: return {"another event has the hardware to itself", code, Cause::kBusy};
        case ENOSPC: return {"all of the CPU's breakpoints are in use", code, Cause::kBusy};
        case EOVERFLOW:
            return {"sample_max_stack is above kernel.perf_event_max_stack", code, Cause::kInvalid};
        default: break;
    }
    return plain_failure("perf_event_open", code);
}

Error explain_read_failure(int code) {
    if (code != 0) return plain_failure("reading a perf_event", code);
    return {"the event is pinned, and the hardware had no room for it", 0, Cause::kNeverRan};
}

Error explain_map_failure(int code, size_t size) {
    if (code != EPERM) return plain_failure("mapping a perf_event ring", code);
    return {
        "a perf_event ring of " + std::to_string(size / 1024) +
            " KiB exceeds the locked memory that this user has left; other profilers of the same "
            "user share it. Raise ulimit -l or kernel.perf_event_mlock_kb",
        code, Cause::kLockedMemory};
}

}  // namespace sonde::perf
