#pragma once

#include "tracking/module.hpp"

namespace sonde::tracking {

class GeneratedCode;

struct Mapping {
    Address start = 0;
    Address end = 0;
    /// A run-time address minus this is the address in the module.
    uint64_t bias = 0;
    std::shared_ptr<Module> module;
    /// As in MappedFile.
    bool is_copy = false;
    /// Another binary's code has been here, so this place is one that gets reused.
    bool replaces_binary = false;

    static Mapping of(const MappedFile& file, std::shared_ptr<Module> module);

    bool contains(Address address) const { return address - start < end - start; }
    bool is_anonymous() const {
        return module->description.kind == journal::ModuleKind::kAnonymous;
    }
    bool is_vdso() const { return module->description.path == object::kVdsoPath; }
};

/// The code of one process at one time. It is the walker's ModuleSet. A copy serves a forked child.
class AddressSpace {
public:
    /// What the space has where a scan has found a mapping.
    enum class Agreement : uint8_t {
        kSame,
        kUnknown,    // nothing, or the same with parts missing
        kAnonymous,  // anonymous code in place of a binary
        kOther,      // another binary's code
    };

    /// Replaces whatever `mapping` overlaps; with nothing if it has no module. Anonymous mappings
    /// that touch become one.
    void map(Mapping mapping);
    /// The same. Where the file's offset leaves a doubt, the binary's other mappings decide.
    void map(const MappedFile& file, std::shared_ptr<Module> module);
    void unmap(Address start, Address end) { map({start, end}); }
    const Mapping* mapping_at(Address address) const;
    std::span<const Mapping> mappings() const { return mappings_; }
    bool empty() const { return mappings_.empty(); }
    bool has_go_code() const;

    Agreement compare(const MappedFile& scanned) const;
    /// The part that a later scan still shows, apart from places that are known to get reused.
    AddressSpace confirmed_by(std::span<const MappedFile> scan) const;
    /// For a space that has been made anew from a scan, and takes the place of `old`.
    void note_replacements_since(const AddressSpace& old);

    /// Asks the module at `address`, which other spaces share, and which may then read its tables.
    unwind::Recipe find(Address address, bool interrupted) const;
    uint64_t version() const { return version_; }
    bool may_return_to(Address address) const;
    /// Nothing unless `read_code_from` has been called.
    std::optional<unwind::Rule> examine_generated(Address address, bool interrupted) const;
    /// Names the live process that has this code.
    void read_code_from(uint32_t pid);

private:
    std::span<const Mapping> overlapping(Address start, Address end) const;
    void join_anonymous_neighbours(Mapping& mapping) const;

    /// Sorted and disjoint.
    std::vector<Mapping> mappings_;
    /// All empty spaces share 1.
    uint64_t version_ = 1;
    std::shared_ptr<GeneratedCode> generated_;
};

/// The base of a ModuleSet that answers as an AddressSpace does, and adds a `before_step`.
class SpaceView {
public:
    explicit SpaceView(const AddressSpace& space) : space_(space) {}

    unwind::Recipe find(Address address, bool interrupted) const {
        return space_.find(address, interrupted);
    }
    uint64_t version() const { return space_.version(); }
    bool may_return_to(Address address) const { return space_.may_return_to(address); }
    std::optional<unwind::Rule> examine_generated(Address address, bool interrupted) const {
        return space_.examine_generated(address, interrupted);
    }

protected:
    const AddressSpace& space_;
};

}  // namespace sonde::tracking
