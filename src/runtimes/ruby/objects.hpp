#pragma once

#include "base/hash_map.hpp"
#include "runtimes/memory.hpp"
#include "runtimes/ruby/layout.hpp"

namespace sonde::runtimes::ruby {

/// As in the low bits of an object's flags. For the VM's own objects, with their subtype.
enum class Type : uint16_t {
    kClass = 2,
    kModule = 3,
    kString = 5,
    kArray = 7,
    kSpecialVariables = 0x201a,
    kMethod = 0x601a,
    kIseq = 0x701a,
};

/// The first words, which every object has.
struct Object : Fields {
    static constexpr unsigned kSize = 5 * kWord;

    Object(Memory& memory, Address address)
        : Fields(address % kWord == 0 ? memory.fields(address, kSize) : Fields()) {}

    uint64_t flags() const { return at(0); }
    Address klass() const { return at(kWord); }
    bool is(Type type) const { return (flags() & (raw(type) > 0x1f ? 0xf01f : 0x1f)) == raw(type); }
};

/// Reads strings, arrays, symbols and the names of classes. What is damaged gives nothing.
class Objects {
public:
    /// Longer texts are cut.
    static constexpr size_t kLongestText = 4 * kKiB;

    /// `layout` must outlive it.
    explicit Objects(Layout& layout) : layout_(layout) {}

    /// The String "+", if `table` is that of all symbols; else 0.
    Address find_plus(Memory& memory, Address table) const;
    /// `table_slot` is the variable that holds the table. It corrects the layout of classes, and
    /// is false if they cannot be read.
    bool begin(Memory& memory, Address vm, Address table_slot);

    std::optional<std::string> string(Memory& memory, Address address) const;
    Address element(Memory& memory, Address array, uint64_t index) const;
    std::string symbol(Memory& memory, uint64_t id);
    /// "Class#", or "Class." for its singleton. Empty if it has no name. What can change is read
    /// through `watched`.
    std::string owner_prefix(Memory& memory, Memory& watched, Address owner);

private:
    Address symbol_string(Memory& memory, Address table, uint64_t serial) const;
    /// Where a class keeps a hidden variable; 0 if it has none.
    Address find_variable(Memory& memory, Address klass, std::string_view name);
    std::string class_name(Memory& memory, Memory& watched, Address klass);

    Layout& layout_;
    Address vm_ = 0;
    Address table_slot_ = 0;
    /// An id is never given out again.
    HashMap<uint64_t, std::string> symbols_;
};

}  // namespace sonde::runtimes::ruby
