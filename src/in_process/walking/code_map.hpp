#pragma once

#include <atomic>
#include <memory>

#include "tracking/address_space.hpp"
#include "unwind/elf_image.hpp"

namespace sonde::in_process {

/// Whether this process will never unload the mapping.
bool is_never_unloaded(const tracking::Mapping& mapping);

/// One executable mapping, with all that a signal handler needs to unwind through it.
struct Region {
    enum Want : uint8_t { kTables = 1, kFallbacks = 2 };

    tracking::Mapping mapping;
    /// Null until a stack has passed through it.
    const unwind::ElfImage* image = nullptr;
    /// The loader never unloads it, so handlers do not revalidate it.
    bool permanent = false;
    /// To revalidate the mapping, a handler compares some bytes in memory, such as the build id,
    /// and the path that the kernel shows for it.
    Address fingerprint_at = 0;
    Buffer fingerprint;
    std::string link;
    std::string path;
    /// The `Want` bits that signal handlers have requested. They set them atomically, and change no
    /// other member.
    mutable uint8_t wants = 0;

    /// Whether the same file is still mapped here. Signal-safe, and does not fault if nothing is
    /// mapped.
    bool is_current() const noexcept;
    /// Whether the kernel still shows `path` for exactly this range, or cannot be asked.
    bool has_its_path() const noexcept;
};

/// A snapshot of the process's code. It is immutable once signal handlers can see it, and owns all
/// that it points to, so it stays safe to read after a library is unloaded.
struct CodeMap {
    uint64_t version = 0;
    tracking::AddressSpace space;
    /// One for each mapping of `space`, in the same order.
    std::vector<Region> regions;

    /// `files` are the scan that `space` was made from. Unchanged regions are copied from
    /// `earlier`.
    static std::unique_ptr<CodeMap> of(const tracking::AddressSpace& space,
                                       std::span<const tracking::MappedFile> files,
                                       const CodeMap* earlier);
    /// A successor with the tables that handlers have asked for; null if they have asked for none.
    std::unique_ptr<CodeMap> with_wanted() const;
    /// Preloads unwind tables, up to `budget` bytes in all.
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
