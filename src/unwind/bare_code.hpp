#pragma once

#include "base/units.hpp"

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

}  // namespace sonde::unwind
