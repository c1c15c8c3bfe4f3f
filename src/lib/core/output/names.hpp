#pragma once

#include <memory>

#include "base/hash_map.hpp"
#include "profile/building/builder.hpp"
#include "tracking/module.hpp"

namespace sonde::symbols {
class FunctionNames;
}

namespace sonde::lib {

/// Names addresses from the binaries' symbol tables. It keeps small tables, and its answers from
/// large ones, so it is cheap to ask often and still knows a binary that has been overwritten. One
/// thread at a time may use it.
class Names {
public:
    enum class Effort : uint8_t {
        kFull,
        /// Addresses are left out if a large table would have to be read again too soon.
        kThrifty,
    };

    Names();
    Names(const Names&) = delete;
    Names& operator=(const Names&) = delete;
    ~Names();

    /// Sets the symbols of each library in `raw_profile`. `files` are read even if they have been
    /// deleted.
    void look_up(profile::RawProfile& raw_profile, std::span<const tracking::HeldFile> files,
                 Effort effort);
    /// Forgets the binaries that it was not asked about since the last call.
    void forget_unused();

private:
    struct Binary {
        std::unique_ptr<symbols::FunctionNames> tables;
        profile::SymbolSet answers;
        bool is_used = true;
    };

    profile::SymbolSet look_up(const profile::Library& library,
                               const profile::RawProfile::LibraryUse& use,
                               std::span<const tracking::HeldFile> files, Effort effort);
    uint64_t kept_bytes() const;

    /// By the module's id.
    HashMap<uint32_t, Binary> binaries_;
    Nanoseconds reading_paid_until_ = 0;
};

}  // namespace sonde::lib
