#pragma once

#include <functional>
#include <memory>

#include "debuginfo/dwarf/abbreviations.hpp"

namespace sonde::debuginfo::dwarf {

class DwarfFile;
class Unit;

/// A debugging information entry: a node of a unit's tree. It is valid until `Unit::release`.
struct Entry {
    Unit* unit = nullptr;
    /// Null for the entry that ends a list of siblings, and after damage.
    const Abbreviation* abbreviation = nullptr;
    /// These count from the start of the unit. Its first child, if any, is at `end`.
    uint64_t offset = 0;
    uint64_t end = 0;
    Bytes values;

    explicit operator bool() const { return abbreviation != nullptr; }
    Tag tag() const { return abbreviation->tag; }
    bool has_children() const { return abbreviation->has_children; }
    Value find(Attribute attribute) const;
    /// These give a null entry where there is none.
    Entry first_child() const;
    Entry next_sibling() const;
};

/// A compilation unit, or a partial one that others share.
class Unit {
public:
    struct Header {
        static constexpr uint64_t kMaxSize = 40;
        static std::optional<Header> parse(Bytes start, bool is_in_types_section = false);

        Encoding encoding;
        uint64_t unit_size = 0;
        uint64_t root_offset = 0;
        uint64_t abbreviations = 0;
        /// Since DWARF 5. Before, it is an attribute.
        uint64_t split_id = 0;
        /// For a type unit: what other units call its type, and where the type's entry is.
        uint64_t signature = 0;
        uint64_t type_offset = 0;
        /// DWARF 4 keeps type units in .debug_types.
        bool is_in_types_section = false;
    };
    /// Where its parts of other sections begin, in a .dwp file.
    struct Shares {
        uint64_t abbreviations = 0;
        uint64_t string_offsets = 0;
        uint64_t range_lists = 0;
    };
    /// What the root entry says about the whole unit.
    struct Summary {
        std::string folder;
        Language language = Language::kUnstated;
        std::optional<uint64_t> line_program;
        /// For a skeleton unit: the .dwo file that has its tree.
        std::string dwo_name;
        /// Equal in a skeleton and its split unit.
        uint64_t split_id = 0;
        uint64_t base_address = 0;
        uint64_t address_base = 0;
        uint64_t string_offsets_base = 0;
        uint64_t range_lists_base = 0;
        /// Before DWARF 5: what the split unit adds to its offsets into .debug_ranges.
        uint64_t split_ranges_base = 0;
    };
    using RangeVisitor = std::function<void(uint64_t low, uint64_t high)>;

    Unit(DwarfFile& file, uint64_t offset, Header header, Shares shares)
        : file_(file), offset_(offset), header_(header), shares_(shares) {}

    DwarfFile& file() { return file_; }
    uint64_t offset() const { return offset_; }
    const Header& header() const { return header_; }
    Encoding encoding() const { return header_.encoding; }
    const Summary& summary();
    /// The unit that has the addresses and the line program: the skeleton, or else this one.
    Unit& skeleton() { return skeleton_ != nullptr ? *skeleton_ : *this; }
    void set_skeleton(Unit& skeleton) { skeleton_ = &skeleton; }

    /// Unlike the other entries, this one is read without the rest of the unit.
    Entry root();
    Entry entry_at(uint64_t offset);
    /// Where the next sibling of `entry` is.
    uint64_t skip_tree(const Entry& entry);
    /// Frees what has been read, except for the summary.
    void release() { loaded_.reset(); }

    /// Each gives nothing if the value is absent, or of another kind.
    std::string text(const Value& value);
    std::optional<uint64_t> address(const Value& value);
    Entry follow(const Value& reference);
    /// Visits the link-time addresses that the code of one of its entries covers.
    void for_each_range(const Entry& entry, const RangeVisitor& visit);

private:
    struct Loaded {
        Abbreviations abbreviations;
        /// The first bytes of the unit, and all of them once an entry beyond the root is needed.
        Buffer start, whole;
    };

    Buffer read_start(uint64_t size);
    Loaded& load();
    Entry parse_entry(Bytes bytes, uint64_t offset);
    void read_summary(const Entry& root);
    uint64_t address_at(uint64_t index);
    void read_ranges(uint64_t offset, const RangeVisitor& visit);
    void read_range_list(const Value& list, const RangeVisitor& visit);

    DwarfFile& file_;
    uint64_t offset_;
    Header header_;
    Shares shares_;
    Unit* skeleton_ = nullptr;
    std::optional<Summary> summary_;
    std::unique_ptr<Loaded> loaded_;
};

}  // namespace sonde::debuginfo::dwarf
