#pragma once

#include "tracking/address_space.hpp"

namespace sonde::tracking {

/// Finds the functions that one live process has copied from its binaries to anonymous memory at
/// another address. Nothing reports a write to that memory, so a copy counts only for samples that
/// lie between readings which found it unchanged.
class CopiedFunctions {
public:
    /// A mapping of the original over the copy that held `address` at `time`, or null. It is valid
    /// until the next call. No search begins before `next_search`, which each search moves on.
    const Mapping* find(uint32_t pid, const AddressSpace& space, Address address, Nanoseconds time,
                        Nanoseconds& next_search);

private:
    struct Copy {
        Mapping mapping;
        Buffer code;
        int readings = 0;
        Nanoseconds read_at = 0;
        Nanoseconds trusted_from = INT64_MAX;
    };

    /// Nothing unless exactly one function has the same bytes as the code around `address`.
    static std::optional<Copy> search(uint32_t pid, const AddressSpace& space, Address address);

    std::vector<Copy> copies_;
    /// A JIT compiler's code is no copy, so the search is given up after a few misses.
    int misses_left_ = 3;
};

}  // namespace sonde::tracking
