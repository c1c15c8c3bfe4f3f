#pragma once

#include "object/foreign.hpp"
#include "unwind/bare_code.hpp"
#include "unwind/compact.hpp"
#include "unwind/table.hpp"

namespace sonde::unwind {

/// How to leave the code of a Mach-O binary: by its compact entries, the DWARF that they refer to,
/// and its instructions. It reads the binary on demand.
class MachOImage {
public:
    MachOImage(object::ForeignFile file, std::string_view path);

    /// Valid until the next call.
    Recipe find(ImageAddress address, bool interrupted);
    std::span<const CompactEntry> entries() const { return entries_; }

private:
    Recipe work_out(ImageAddress address, bool interrupted);
    std::optional<Rule> expand(CompactEntry entry, const BareCode& code) const;

    object::ForeignFile file_;
    object::ForeignFile::Functions functions_;
    std::vector<CompactEntry> entries_;
    Table table_;
    /// Without their expressions, which move as the table grows.
    HashMap<std::pair<ImageAddress, bool>, Recipe> known_;
};

}  // namespace sonde::unwind
