#pragma once

#include "unwind/frame.hpp"

namespace sonde::unwind {

/// Code that no table describes, around one address.
struct BareCode {
    enum class Kind : uint8_t {
        kFunction,  // `bytes` start where the function does
        kStubs,     // `bytes` start where a 16-byte entry of the PLT does
        kUnknown,   // `bytes` start anywhere before the address
    };
    Kind kind = Kind::kUnknown;
    Bytes bytes;
    /// Of the address in `bytes`. It may lie past their end in a long function.
    uint64_t offset = 0;
    /// Whether the address starts an instruction, as the leaf's does.
    bool interrupted = false;
};

/// x86-64 with the System V ABI.
struct Amd64 {
    static constexpr RegisterRoles kRoles{
        .stack_pointer = 7, .frame_pointer = 6, .instruction_pointer = 16};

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
