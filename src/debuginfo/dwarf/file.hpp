#pragma once

#include "debuginfo/dwarf/sections.hpp"
#include "debuginfo/dwarf/unit.hpp"

namespace sonde::debuginfo::dwarf {

/// The DWARF in one ELF, PE or Mach-O file, which may be hostile.
class DwarfFile {
public:
    enum class Role : uint8_t {
        kMain,   // a binary, its debug file, or the file of shared parts that dwz writes
        kSplit,  // a .dwo or .dwp file, whose units continue skeleton units of a main file
    };

    /// Reads the header of each unit. `supplement` is the file from dwz. Both must outlive it.
    DwarfFile(const object::ObjectFile& file, Role role, DwarfFile* supplement = nullptr);
    DwarfFile(const DwarfFile&) = delete;
    DwarfFile& operator=(const DwarfFile&) = delete;

    Sections& sections() { return sections_; }
    bool is_split() const { return role_ == Role::kSplit; }
    /// Null if there is none.
    DwarfFile* supplement() { return supplement_; }
    /// In the order of their offsets.
    std::deque<Unit>& units() { return units_; }
    /// The entry at `offset` in .debug_info.
    Entry entry_at(uint64_t offset);
    /// The type of a type unit. Those of split files are not read.
    Entry type_with(uint64_t signature);
    /// The unit that continues the skeleton with that id; null if there is none.
    Unit* split_unit(uint64_t id);

    /// Counts steps of work. Hostile entries can all share one long list, so the work is limited in
    /// proportion to the file's size. Beyond that, this is false and the file counts as damaged.
    bool spend(uint64_t steps) {
        is_damaged |= steps > steps_left_;
        steps_left_ -= std::min(steps, steps_left_);
        return steps_left_ != 0;
    }

    /// Whether anything that was read so far made no sense.
    bool is_damaged = false;

private:
    void list_units(Section& section, std::deque<Unit>& units);

    Sections sections_;
    Role role_;
    DwarfFile* supplement_;
    uint64_t steps_left_;
    std::deque<Unit> units_;
    HashMap<uint64_t, Unit*> split_units_;
    /// Those of .debug_types.
    std::deque<Unit> older_type_units_;
    /// By signature, once one is needed.
    std::optional<HashMap<uint64_t, Unit*>> type_units_;
};

}  // namespace sonde::debuginfo::dwarf
