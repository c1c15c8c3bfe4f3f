#pragma once

#include "base/units.hpp"

namespace sonde::unwind {

/// Gives the instructions of a binary, or those that a process has generated.
class CodeReader {
public:
    virtual ~CodeReader() = default;
    /// What lies at `start`, up to the size of `buffer`, which it may use. Shorter or empty where
    /// the rest cannot be read.
    virtual Bytes read(ImageAddress start, std::span<uint8_t> buffer) const = 0;
};

/// A place in some code from which a walk must find the caller.
struct Site {
    const CodeReader& code;
    ImageAddress address{};
    /// Whether the address starts an instruction. Otherwise it is the last byte of a call.
    bool interrupted = false;
};

}  // namespace sonde::unwind
