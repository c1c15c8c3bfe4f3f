#pragma once

#include "journal/binary.hpp"
#include "unwind/aarch64/arch.hpp"
#include "unwind/x86_64/arch.hpp"

/// Every CPU can be unwound on every host.
namespace sonde::unwind {

#if defined(__aarch64__)
using NativeArch = Arm64;
constexpr journal::Cpu kNativeCpu = journal::Cpu::kArm64;
#else
using NativeArch = Amd64;
constexpr journal::Cpu kNativeCpu = journal::Cpu::kAmd64;
#endif

/// Calls `visit` with an Arm64 or an Amd64.
template <class Visit>
decltype(auto) with_arch(journal::Cpu cpu, Visit visit) {
    return cpu == journal::Cpu::kArm64 ? visit(Arm64{}) : visit(Amd64{});
}

}  // namespace sonde::unwind
