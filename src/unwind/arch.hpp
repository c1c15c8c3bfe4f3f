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

/// `ends_in_call` needs this many bytes.
constexpr size_t kLongestCall = 8;

/// For JIT code.
template <class Arch>
Recipe generated_code_recipe(Arch /*arch*/) noexcept {
    Recipe recipe = Arch::frame_pointer();
    recipe.is_generated = true;
    return recipe;
}

/// Calls `visit` with an Arm64 or an Amd64.
template <class Visit>
decltype(auto) with_arch(journal::Cpu cpu, Visit visit) {
    return cpu == journal::Cpu::kArm64 ? visit(Arm64{}) : visit(Amd64{});
}

}  // namespace sonde::unwind
