#pragma once

#include "base/hash_map.hpp"
#include "runtimes/memory.hpp"
#include "runtimes/python/layout.hpp"
#include "runtimes/python/line_table.hpp"
#include "tracking/mixed_frame.hpp"

namespace sonde::runtimes::python {

constexpr std::string_view kLanguage = "Python";

/// A frame that is no function, such as "[GC]".
tracking::MixedFrame frame_named(std::string name);

/// What a code object says of its function.
struct Code {
    /// Null for code that the interpreter adds by itself, which `traceback` leaves out too.
    std::shared_ptr<tracking::Script> script;
    LineTable lines;
    /// By their numbers, where the copies of its instructions begin.
    HashMap<uint32_t, Address> copies;
};

/// Tells a code object from the others that have had its address, or will.
struct CodeIdentity {
    Address address = 0;
    /// Its fields that never change. Empty if they could not be read.
    Fields fields;
    /// Where those can be the same for two: the name's hash, and the length and end of the file's.
    std::array<uint64_t, 4> strings{};

    static CodeIdentity read(Memory& memory, const Layout& layout, Address address);
    bool operator==(const CodeIdentity& other) const {
        return fields.bytes == other.fields.bytes && strings == other.strings;
    }
};

/// The code objects of one process that samples have met.
class CodeCache {
public:
    /// `layout` must outlive it.
    explicit CodeCache(const Layout& layout) : layout_(layout) {}

    /// Reads the names and lines of new code from `memory`. Null if that does not have them.
    std::shared_ptr<Code> find(Memory& memory, const CodeIdentity& identity);

private:
    struct Entry {
        CodeIdentity identity;
        std::shared_ptr<Code> code;
    };

    std::shared_ptr<Code> read(Memory& memory, const CodeIdentity& identity);
    std::shared_ptr<tracking::Script> script_for(journal::ScriptEvent description);

    const Layout& layout_;
    HashMap<Address, Entry> entries_;
    /// So that code which is compiled again and again is declared only once.
    HashMap<std::string, std::shared_ptr<tracking::Script>> scripts_;
    size_t size_ = 0;
};

}  // namespace sonde::runtimes::python
