#pragma once

#include "runtimes/ruby/objects.hpp"

namespace sonde::runtimes::ruby {

/// The compiled body of a method, block or file.
struct Iseq {
    /// Such as "block in each_row", and "each_row".
    std::string label;
    std::string base_label;
    std::string path;
    /// Where its source begins, counted from 1.
    uint32_t column = 0;
    Address code = 0;
    uint64_t words = 0;
    /// Where the interpreter runs its first instruction.
    Address first_handler = 0;
    std::vector<uint32_t> lines;
    /// For each position in the code, how many of `lines` begin up to there, packed.
    Fields ranks;

    /// Of the instruction before `pc`, or the first if `pc` is none of its own.
    uint32_t line_at(Address pc) const;
};

struct Method {
    enum class Kind : uint8_t { kRuby = 0, kC = 1, kBlock = 4 };

    Kind kind = Kind::kRuby;
    std::string owner_prefix;
    std::string name;
    Address function = 0;
};

/// Remembers iseqs and methods by address. The collector moves them and reuses their places, so
/// each is kept with the memory that it was read from, and is compared with that again.
class Code {
public:
    Code(const Layout& layout, Objects& objects) : layout_(layout), objects_(objects) {}

    /// Begins a stack in which `addresses` occur. No object that was in use can have gone while
    /// `epoch` stayed the same. A collector at work may have hidden some for the moment.
    void prepare(Memory& memory, std::span<const Address> addresses, std::optional<uint64_t> epoch,
                 bool is_collecting);
    /// Null if it is none. Valid until the next `prepare`.
    const Iseq* iseq(Memory& memory, Address address);
    /// It looks through the special variables that can stand in a method's place.
    const Method* method(Memory& memory, Address address);
    /// The objects that have been read since `prepare`. Their answers rest only on memory as it is
    /// now, and not as it was in `epoch` or before.
    const std::vector<Address>& fresh() const { return fresh_; }

private:
    struct Witness {
        Address start = 0;
        Buffer bytes;
    };
    struct Entry {
        std::variant<Iseq, Method> value;
        std::vector<Witness> witnesses;
        uint64_t checked = 0;
    };
    class Watched;

    void check(Memory& memory, std::span<Entry* const> entries);
    Entry* find(Memory& memory, Address address, Type type);
    std::optional<Iseq> read_iseq(Memory& memory, Memory& watched, Address address) const;
    std::optional<Method> read_method(Memory& memory, Memory& watched, Address address);

    const Layout& layout_;
    Objects& objects_;
    /// Its entries do not move.
    HashMap<Address, std::unique_ptr<Entry>> entries_;
    size_t size_ = 0;
    std::optional<uint64_t> epoch_;
    uint64_t round_ = 0;
    bool is_collecting_ = false;
    std::vector<Address> fresh_;
};

}  // namespace sonde::runtimes::ruby
