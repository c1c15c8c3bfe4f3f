#include "engines/bpf/requirements.hpp"

#include <linux/version.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "object/identity.hpp"
#include "os/capabilities.hpp"
#include "os/filter.hpp"

namespace sonde::engines::bpf {
namespace {

/// The kernel refuses an unknown command as invalid, so any other answer comes from a filter.
bool reaches_kernel() {
    constexpr int kUnknownCommand = 0x7fff;
    return ::syscall(SYS_bpf, kUnknownCommand, nullptr, 0) < 0 && errno == EINVAL;
}

}  // namespace

Result<> check_kernel_version(uint32_t version) {
    // Before these releases, reading user memory from an interrupt could take a lock that the
    // interrupted code held. The fix is Linux commit d319f344561d.
    bool is_safe = version >= KERNEL_VERSION(6, 3, 11) ||
                   (version >= KERNEL_VERSION(6, 1, 37) && version < KERNEL_VERSION(6, 2, 0));
    if (is_safe) return {};
    return fail("it needs Linux 6.1.37 or a later 6.1, or at least 6.3.11, and this is {}.{}.{}",
                version >> 16, version >> 8 & 0xff, version & 0xff);
}

Result<> check_requirements() {
    if (!can_trace_with_bpf()) return fail("it needs root, or CAP_BPF and CAP_PERFMON");
    SONDE_TRY(check_kernel_version(object::kernel_version()));
    if (!survives_filter(reaches_kernel)) {
        return fail(
            "a seccomp filter forbids the bpf system call, or this kernel has none. With Docker: "
            "docker run --cap-add BPF --cap-add PERFMON");
    }
    if (::access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
        return fail(
            "there is no /sys/kernel/btf/vmlinux. Mount /sys, and use a kernel built with "
            "CONFIG_DEBUG_INFO_BTF");
    }
    return {};
}

}  // namespace sonde::engines::bpf
