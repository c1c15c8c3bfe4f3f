#pragma once

#include "object/object_file.hpp"

namespace sonde::debuginfo::dwarf {

/// One of DWARF's sections. It can have gigabytes, so only the parts that are asked for are read,
/// unless it is compressed. A section that is missing or unreadable is empty.
class Section {
public:
    /// `file` must outlive it. The first failure to read goes into `error`.
    Section(const object::ObjectFile& file, std::string_view name, std::string& error);

    bool exists() const { return header_ != nullptr; }
    /// Shorter than `size` where the section ends.
    Buffer read(uint64_t offset, uint64_t size);
    /// All of it, which stays in memory.
    Bytes whole();
    /// The text that begins at `offset` and ends at a NUL; empty if there is none.
    std::string text_at(uint64_t offset);

private:
    const object::ObjectFile& file_;
    const object::Section* header_ = nullptr;
    std::string& error_;
    std::optional<Buffer> whole_;
};

/// The sections of one file.
struct Sections {
    /// `suffix` is ".dwo" for a .dwo or .dwp file, and otherwise empty.
    Sections(const object::ObjectFile& file, const std::string& suffix);

    /// Why a section could not be read; empty if all could.
    std::string error;
    Section info, types, abbreviations, strings, line_strings, string_offsets, addresses, ranges,
        range_lists, lines, package_index;
};

}  // namespace sonde::debuginfo::dwarf
