#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "os/capabilities.hpp"

namespace sonde {
namespace {

/// The first has the capabilities 0 to 31.
using CapabilitySets = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

bool exchange_capabilities(long call, CapabilitySets& sets) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    return ::syscall(call, &header, sets.data()) == 0;
}

bool has_capability(int capability) {
    CapabilitySets held{};
    return exchange_capabilities(SYS_capget, held) &&
           (held[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

}  // namespace

bool drop_capabilities(const std::function<bool()>& reaches_its_files) {
    ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    CapabilitySets held{};
    if (exchange_capabilities(SYS_capget, held) && (held[0].permitted | held[1].permitted) == 0)
        return true;
    CapabilitySets kept{};
    if (reaches_its_files) {
        kept[0].permitted =
            held[0].permitted & (CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH));
        if (!exchange_capabilities(SYS_capset, kept)) return false;
        if (reaches_its_files()) kept[0].permitted = 0;
        kept[0].effective = kept[0].permitted;
    }
    return exchange_capabilities(SYS_capset, kept);
}

bool has_privileges() {
    CapabilitySets held{};
    return ::getuid() == 0 || ::geteuid() == 0 ||
           (exchange_capabilities(SYS_capget, held) &&
            (held[0].permitted | held[1].permitted) != 0);
}

bool can_signal_anyone() { return has_capability(CAP_KILL); }

bool can_trace_with_bpf() {
    return has_capability(CAP_SYS_ADMIN) ||
           (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

}  // namespace sonde
