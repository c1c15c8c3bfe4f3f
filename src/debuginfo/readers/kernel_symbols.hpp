#pragma once

#include "debuginfo/servers/cache.hpp"
#include "object/elf/debug_files.hpp"
#include "profile/profile.hpp"
#include "profile/symbol_set.hpp"

namespace sonde::debuginfo {

/// The functions in /proc/kallsyms, packed so that a cached copy is searched without parsing.
class KernelSymbols {
public:
    /// `with_modules` keeps modules and BPF programs, which come and go within a boot.
    static KernelSymbols parse(std::string_view kallsyms, bool with_modules);
    explicit KernelSymbols(Buffer packed) : packed_(std::move(packed)) {}

    const Buffer& packed() const { return packed_; }
    /// Empty where addresses are hidden from this user.
    bool empty() const { return count() == 0; }
    /// The address of the kernel's first code.
    Address base() const;
    /// Adds the addresses that lie inside a function. Returns whether all did. They come from a
    /// boot in which the kernel lay `slide` higher. A function of a module gets no range.
    bool resolve(std::span<const uint64_t> addresses, profile::SymbolSet& set,
                 uint64_t slide = 0) const;

private:
    struct Row;
    uint64_t count() const;
    /// Of the kernel's own code, without modules.
    Address end() const;
    Row row(uint64_t index) const;

    /// The kernel's base, a count, its end, that many Rows sorted by address, then their names.
    Buffer packed_;
};

/// Names addresses in the running kernel, if it is still the boot that `library` was recorded in.
/// If `library` has the kernel's base address, a symbol list from any boot of the same kernel
/// serves, except for addresses in modules.
profile::SymbolSet resolve_kernel(const profile::Library& library,
                                  std::span<const uint64_t> addresses, const Cache& cache,
                                  const object::DebugFiles& debug_files);

}  // namespace sonde::debuginfo
