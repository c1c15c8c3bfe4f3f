#pragma once

#include <atomic>
#include <memory>

#include "tracking/address_space.hpp"
#include "unwind/elf_image.hpp"

namespace sonde::in_process {

/// Whether this process will never unload it.
bool is_lasting(const tracking::Mapping& mapping);

/// One executable mapping, with all that a signal handler needs to unwind through it.
struct Region {
    enum Want : uint8_t { kTables = 1, kFallbacks = 2 };

    tracking::Mapping mapping;
    /// Null until a stack has passed through it.
    const unwind::ElfImage* image = nullptr;
    /// The loader never unloads it, so it needs no revalidation.
    bool permanent = false;
    /// To revalidate the mapping, a handler compares some bytes in memory, such as the build id,
    /// and the path that the kernel shows for it.
    Address fingerprint_at = 0;
    Buffer fingerprint;
    std::string link;
    std::string path;
    /// What handlers have found missing. They set it atomically, and it is all that they change.
    mutable uint8_t wants = 0;

    /// Whether the same file is still there. Signal-safe, and it does not fault if none is.
    bool is_current() const noexcept;
};

/// The process's code at one time. It never changes once handlers can see it, and owns all that it
/// points to, so a library that is unloaded meanwhile can do it no harm.
struct CodeMap {
    uint64_t version = 0;
    tracking::AddressSpace space;
    /// Beside the mappings of `space`.
    std::vector<Region> regions;

    /// `files` are the scan that `space` was made from. What still holds is taken from `earlier`.
    static std::unique_ptr<CodeMap> of(const tracking::AddressSpace& space,
                                       std::span<const tracking::MappedFile> files,
                                       const CodeMap* earlier);
    /// A successor with the tables that handlers have asked for; null if they have asked for none.
    std::unique_ptr<CodeMap> with_wanted() const;
    /// Reads tables of up to `budget` bytes in all, before anyone asks.
    void load_tables(uint64_t budget);
    bool has_same_code(const CodeMap& other) const;

    /// Signal-safe.
    const Region* region_at(Address address) const noexcept {
        const tracking::Mapping* mapping = space.mapping_at(address);
        return mapping != nullptr ? &regions[static_cast<size_t>(mapping - space.mappings().data())]
                                  : nullptr;
    }
};

}  // namespace sonde::in_process
