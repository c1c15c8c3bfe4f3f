#include "perf/diagnosis.hpp"

#include <cerrno>
#include <system_error>

namespace sonde::perf {
namespace {

/// The kernel rejects unknown flags before any check of permission, so any other answer comes from
/// something in front of it.
bool is_filtered(const perf_event_attr& attributes, Kernel& kernel) {
    return kernel.open(attributes, 0, -1, -1, ~0UL) != -EINVAL;
}

std::string explain_refusal(const perf_event_attr& attributes, Target target, Kernel& kernel) {
    auto paranoid = kernel_setting("perf_event_paranoid", kernel);
    if (is_filtered(attributes, kernel)) {
        if (!paranoid) {
            return "this kernel or sandbox has no perf_event_open. Use a kernel built with "
                   "CONFIG_PERF_EVENTS";
        }
        return "a seccomp filter forbids perf_event_open, as containers do by default. Allow that "
               "system call in the filter. With Docker: docker run --cap-add PERFMON";
    }
    long needed = attributes.exclude_kernel ? 2 : 1;
    if (target.pid == -1 || target.is_cgroup) needed = 0;
    if (paranoid && *paranoid > needed) {
        return "perf_event_open is denied because kernel.perf_event_paranoid is " +
               std::to_string(*paranoid) +
               ". Run as root, or try: sudo sysctl kernel.perf_event_paranoid=" +
               std::to_string(needed);
    }
    return "perf_event_open is denied although kernel.perf_event_paranoid allows it: the target is "
           "privileged or another user's, or a security module such as SELinux forbids it. Run as "
           "root, or see the audit log";
}

}  // namespace

Error plain_failure(const std::string& call, int code) {
    return {call + " failed: " + std::generic_category().message(code), code};
}

Error explain_open_failure(int code, const perf_event_attr& attributes, Target target,
                           Kernel& kernel) {
    switch (code) {
        case EACCES:
        case EPERM:
        case ENOSYS: return {explain_refusal(attributes, target, kernel), code};
        case ENOENT:
        case ENODEV:
        case EOPNOTSUPP:
            return {
                "this machine does not offer the event; virtual machines often have no counters",
                code};
        case EMFILE:
            return {"perf_event_open ran out of file descriptors. Raise the limit with ulimit -n",
                    code};
        default: return plain_failure("perf_event_open", code);
    }
}

Error explain_map_failure(int code, size_t size) {
    if (code != EPERM) return plain_failure("mapping a perf_event ring", code);
    return {
        "a perf_event ring of " + std::to_string(size / 1024) +
            " KiB exceeds the locked memory that this user has left; other profilers of the same "
            "user share it. Raise ulimit -l or kernel.perf_event_mlock_kb",
        code};
}

}  // namespace sonde::perf
