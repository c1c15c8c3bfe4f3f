#pragma once

#include <functional>

#include "runtimes/memory.hpp"
#include "runtimes/python/layout.hpp"

namespace sonde::runtimes::python {

/// Reads Python's objects. Each result is empty or 0 if the memory holds no such object.
class Objects {
public:
    static constexpr uint64_t kLongestString = 4 * kKiB;
    static constexpr uint64_t kLongestBytes = 4 * kMiB;

    /// Both must outlive it.
    Objects(Memory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

    /// In UTF-8.
    std::optional<std::string> string(Address address);
    std::optional<Buffer> bytes(Address address);
    std::string type_name(Address object);

    /// The value in a dictionary, for a key that is a string or a positive integer.
    Address lookup(Address dict, std::string_view key);
    Address lookup(Address dict, uint64_t key);
    Address module_variable(Address module, std::string_view name);
    /// Of an instance of a class that is written in Python.
    Address attribute(Address object, std::string_view name);

private:
    struct Entry {
        /// 0 in a table whose keys are all strings.
        uint64_t hash = 0;
        Address key = 0;
        Address value = 0;
    };
    /// `values` is the array of a dictionary that shares its keys with others, or 0.
    std::vector<Entry> entries(Address keys, Address values);
    std::vector<Entry> entries_of(Address dict);
    Address find(std::vector<Entry> entries, std::string_view key);

    Memory& memory_;
    const Layout& layout_;
};

}  // namespace sonde::runtimes::python
