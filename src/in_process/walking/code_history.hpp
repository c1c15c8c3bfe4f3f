#pragma once

#include <functional>

#include "tracking/address_space.hpp"

namespace sonde::in_process {

/// This process's code as it was when each sample was taken. Only the worker may use it.
class CodeHistory {
public:
    virtual ~CodeHistory() = default;

    virtual void begin() = 0;
    /// Loads the mappings and unwind tables that sampled threads have requested.
    virtual void serve() {}
    /// Calls `read_samples`, which empties the ring, and then frees the versions that no sample can
    /// refer to.
    virtual void drain(const std::function<void()>& read_samples) = 0;
    /// Null where a history has no single map of the present code.
    virtual const tracking::AddressSpace* present_space() { return nullptr; }
    /// For a sample that has just been read. Null for a version from an earlier recording.
    virtual const tracking::AddressSpace* space_of(uint64_t version) = 0;
};

}  // namespace sonde::in_process
