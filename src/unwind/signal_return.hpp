#pragma once

#include <array>

#include "unwind/code_reader.hpp"

namespace sonde::unwind {

/// Whether the site is in the two instructions that return from a signal handler on Linux. No table
/// describes them in the vDSO, in musl or in Go. A handler returns to the first. Signal-safe.
template <class Arch>
bool is_in_signal_return(const Site& site) noexcept {
    std::array<uint8_t, 16> buffer{};
    auto starts_at = [&](uint64_t start) {
        return Arch::is_signal_return(site.code.read(ImageAddress{start}, buffer));
    };
    uint64_t address = raw(site.address);
    return site.interrupted ? starts_at(address) || starts_at(address - Arch::kSignalReturnCallAt)
                            : starts_at(address + 1);
}

}  // namespace sonde::unwind
