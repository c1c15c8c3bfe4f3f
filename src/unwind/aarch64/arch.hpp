#pragma once

#include "unwind/bare_code.hpp"
#include "unwind/frame.hpp"

namespace sonde::unwind {

/// 64-bit Arm. A call leaves its return address in the link register, and a function that makes no
/// call may never store it. Those members that Amd64 has too are described there.
struct Arm64 {
    static constexpr RegisterRoles kRoles{.stack_pointer = 31,
                                          .frame_pointer = 29,
                                          .instruction_pointer = 32,
                                          .link_register = 30,
                                          .address_mask = (uint64_t{1} << 48) - 1};
    static constexpr size_t kInstructionAlignment = 4;
    static constexpr size_t kCallSize = 4;
    static constexpr uint64_t kSignalReturnCallAt = 4;
    /// A return address may be signed in the bits that addresses do not use. Where those are fewer
    /// than the 48 of `kRoles`, they are one of these.
    static constexpr std::array kNarrowerAddresses{47, 42, 39};
    /// The first entry of the PLT, which calls the loader.
    static constexpr uint64_t kStubHeaderSize = 32;

    static bool installs_handlers(const Rule& rule) noexcept;
    static std::optional<int64_t> call_target(Bytes code) noexcept;
    static bool is_empty_function(Bytes code) noexcept;
    static bool ends_in_call(Bytes code) noexcept;
    static bool is_signal_return(Bytes code) noexcept;
    static Recipe signal_return() noexcept;
    static bool is_fiber_exit(Bytes code) noexcept;
    static Recipe frame_pointer() noexcept;
    static Recipe root() noexcept;
    static Recipe infer(const BareCode& bare) noexcept;

    /// Whether `code`, which starts two instructions before the one in question, is the very end of
    /// a function that installs handlers. Its table has forgotten the saved registers by then.
    static bool enters_handler(Bytes code) noexcept;
    /// glibc's table for lazy binding leaves out the two words that the PLT has pushed. This puts
    /// them in. `code` is the current instruction and the next, if the frame was interrupted.
    static void mend_lazy_binding(Rule& rule, Bytes code) noexcept;
    /// For a function that has not touched the stack.
    static Recipe leaf() noexcept;
    /// A frame record may lie anywhere in its frame, so following one tells nothing exact of the
    /// caller's stack pointer. This has the caller's rule start from its own record instead.
    static void start_from_frame_pointer(Recipe& recipe) noexcept;
};

}  // namespace sonde::unwind
