#pragma once

#include "object/mach_o/mach_o.hpp"
#include "object/symbol_table.hpp"
#include "unwind/bare_code.hpp"
#include "unwind/compact.hpp"
#include "unwind/image.hpp"
#include "unwind/table.hpp"

namespace sonde::unwind {

/// Unwinds a Mach-O binary by its compact entries, the DWARF that they refer to, and its
/// instructions.
class MachOImage final : public Image {
public:
    MachOImage(const object::MachO& file, std::string_view path);

    Recipe find(ImageAddress address, bool interrupted) override;
    std::optional<ImageRange> function_at(ImageAddress address) override;
    std::span<const CompactEntry> entries() const { return entries_; }

private:
    Recipe work_out(ImageAddress address, bool interrupted);
    std::optional<Rule> expand(CompactEntry entry, const BareCode& code) const;

    const object::MachO& file_;
    object::SymbolTable functions_;
    std::vector<CompactEntry> entries_;
    Table table_;
    /// Without their expressions, which move as the table grows.
    HashMap<std::pair<ImageAddress, bool>, Recipe> known_;
};

}  // namespace sonde::unwind
