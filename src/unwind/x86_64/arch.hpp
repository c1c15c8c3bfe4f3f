#pragma once

#include "unwind/bare_code.hpp"
#include "unwind/code_reader.hpp"
#include "unwind/frame.hpp"

namespace sonde::unwind {

/// x86-64 with the System V ABI.
struct Amd64 {
    static constexpr RegisterRoles kRoles{
        .stack_pointer = 7, .frame_pointer = 6, .instruction_pointer = 16};
    static constexpr size_t kInstructionAlignment = 1;
    /// Of a direct call.
    static constexpr size_t kCallSize = 5;
    /// The offset of the system call in the code that `is_signal_return` recognizes.
    static constexpr uint64_t kSignalReturnCallAt = 7;

    /// Whether the rule is that of a function such as _Unwind_Resume, which ends by replacing its
    /// saved registers with those of the frame that catches.
    static bool installs_handlers(const Rule& rule) noexcept;
    /// If `code` starts with a direct call, its target counted from there.
    static std::optional<int64_t> call_target(Bytes code) noexcept;
    static bool is_empty_function(Bytes code) noexcept;
    /// Whether the last instruction of `code` could be a call.
    static bool ends_in_call(Bytes code) noexcept;
    /// Whether `code` starts with Linux's return from a signal handler.
    static bool is_signal_return(Bytes code) noexcept;
    static Recipe signal_return() noexcept;
    /// Whether this is where a fiber's first function returns to, although nothing has called it.
    static bool is_fiber_exit(Bytes code) noexcept;

    /// CFA = `base` + `offset`, with the return address just below it.
    static Rule rule_from(uint8_t base, int32_t offset) noexcept;
    /// For code of which nothing is known.
    static Recipe frame_pointer() noexcept;
    /// For a program's entry point.
    static Recipe root() noexcept;
    /// Works out the recipe from the instructions. Where they show none, it is `frame_pointer`.
    static Recipe infer(const BareCode& bare) noexcept;
    /// The same, for code that is read on demand. `function` is empty if it is unknown. If it
    /// `is_guessed`, it may start at a mere label, or reach over several functions.
    static Recipe infer(const Site& site, ImageRange function, bool is_guessed) noexcept;
};

}  // namespace sonde::unwind
