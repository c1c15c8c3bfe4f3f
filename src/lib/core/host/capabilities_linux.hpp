#pragma once

#include <linux/capability.h>
#include <sys/syscall.h>

#include <atomic>

#include "in_process/signals/system_call.hpp"

namespace sonde::lib {

/// The securebits of the library's threads. They are kept here because a thread can read only its
/// own.
extern constinit std::atomic<long> own_secure_bits;
/// Records the securebits of a new worker, which has the rights of the host's thread that started
/// it.
void note_own_rights() noexcept;
/// Whether the worker runs on a thread that libc does not know, and so would leave out of a change
/// of ids. It stays set, since the next worker will too.
inline constinit std::atomic<bool> has_bare_worker = false;

/// The capability sets of one thread. Signal-safe.
struct Capabilities {
    uint64_t effective = 0;
    uint64_t permitted = 0;
    uint64_t inheritable = 0;

    bool operator==(const Capabilities&) const = default;

    /// A `tid` of 0 is the calling thread. The sets are empty if they cannot be read.
    static Capabilities of(uint32_t tid) noexcept {
        __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, static_cast<int>(tid)};
        std::array<__user_cap_data_struct, 2> halves{};
        in_process::system_call(SYS_capget, &header, halves.data());
        auto join = [&](auto set) { return halves[0].*set | uint64_t{halves[1].*set} << 32; };
        using Half = __user_cap_data_struct;
        return {join(&Half::effective), join(&Half::permitted), join(&Half::inheritable)};
    }

    /// Sets the calling thread's capabilities to these.
    void apply() const noexcept {
        __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
        auto half = [&](int shift) {
            return __user_cap_data_struct{static_cast<uint32_t>(effective >> shift),
                                          static_cast<uint32_t>(permitted >> shift),
                                          static_cast<uint32_t>(inheritable >> shift)};
        };
        std::array halves{half(0), half(32)};
        in_process::system_call(SYS_capset, &header, halves.data());
    }
};

}  // namespace sonde::lib
