#pragma once

#include "unwind/bare_code.hpp"
#include "unwind/frame.hpp"

namespace sonde::unwind {

/// x86-64 with the System V ABI.
struct Amd64 {
    static constexpr RegisterRoles kRoles{
        .stack_pointer = 7, .frame_pointer = 6, .instruction_pointer = 16};
    static constexpr size_t kInstructionAlignment = 1;
    /// Of a direct call.
    static constexpr size_t kCallSize = 5;

    /// Whether the rule is that of a function such as _Unwind_Resume, which ends by replacing its
    /// saved registers with those of the frame that catches.
    static bool installs_handlers(const Rule& rule) noexcept;
    /// If `code` starts with a direct call, its target counted from there.
    static std::optional<int64_t> call_target(Bytes code) noexcept;
    static bool is_empty_function(Bytes code) noexcept;
    /// For code of which nothing is known.
    static Recipe frame_pointer() noexcept;
    /// For a program's entry point.
    static Recipe root() noexcept;
    /// Recognizes the places where following the frame pointer would skip the caller: prologues,
    /// returns, stubs, and functions that keep no frame.
    static Recipe infer(const BareCode& bare) noexcept;
};

}  // namespace sonde::unwind
