#pragma once

#include "tracking/module.hpp"

namespace sonde::tracking {

struct Mapping {
    Address start = 0;
    Address end = 0;
    /// A run-time address minus this is the address in the module.
    uint64_t bias = 0;
    std::shared_ptr<Module> module;

    static Mapping of(const MappedFile& file, std::shared_ptr<Module> module);
};

/// The code of one process at one time. It is the walker's ModuleSet. A copy serves a forked child.
class AddressSpace {
public:
    /// Replaces whatever `mapping` overlaps; with nothing if it has no module.
    void map(Mapping mapping);
    void unmap(Address start, Address end) { map({start, end}); }
    const Mapping* mapping_at(Address address) const;
    std::span<const Mapping> mappings() const { return mappings_; }
    bool empty() const { return mappings_.empty(); }

    /// Asks the module at `address`, which other spaces share, and which may then read its tables.
    unwind::Recipe find(Address address, bool interrupted) const;
    uint64_t version() const { return version_; }

private:
    /// Sorted and disjoint.
    std::vector<Mapping> mappings_;
    /// All empty spaces share 1.
    uint64_t version_ = 1;
};

}  // namespace sonde::tracking
