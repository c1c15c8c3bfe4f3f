#pragma once

#include <memory>

#include "unwind/generated_rules.hpp"

namespace sonde::tracking {

/// Reads the JIT code of one live process, to unwind frames that keep no frame pointer.
class GeneratedCode final : private unwind::CodeReader {
public:
    explicit GeneratedCode(uint32_t pid) : pid_(pid) {}

    uint32_t pid() const { return pid_; }
    /// Nothing if the code cannot be read, or shows no way to its caller.
    std::optional<unwind::Rule> rule_at(Address address, bool interrupted);

private:
    Bytes read(ImageAddress start, std::span<uint8_t> buffer) const override;

    uint32_t pid_;
    /// Most processes never need it.
    std::unique_ptr<unwind::GeneratedRules> rules_;
};

}  // namespace sonde::tracking
