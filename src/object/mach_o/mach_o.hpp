#pragma once

#include "object/object_file.hpp"

namespace sonde::object {

/// A 64-bit binary or dSYM for macOS, for one CPU. It can come from a file or from a process.
class MachO final : public ObjectFile {
public:
    static constexpr Kind kKind = Kind::kMachO;

    /// Where the tables are that lie in no section.
    struct Tables {
        Extent symbols;
        Extent names;
        Extent function_starts;
        Extent signature;

        static auto fields(auto& t) {
            return std::tie(t.symbols, t.names, t.function_starts, t.signature);
        }
    };

    MachO() : ObjectFile(kKind) {}
    /// A universal file gives one for each CPU, and a file of another kind gives none.
    static std::vector<MachO> parse(const std::shared_ptr<Source>& source);
    /// For a source whose offsets are the addresses of a process, which has the image at `header`.
    static std::optional<MachO> parse_loaded(const std::shared_ptr<Source>& memory, Address header);
    /// The system's libraries have no files. All lie in one cache, which `memory` has at `cache`.
    static std::optional<MachO> find_in_shared_cache(const std::shared_ptr<Source>& memory,
                                                     Address cache, std::string_view debug_id);
    /// The same in this process's own cache. Nothing on other systems.
    static std::optional<MachO> open_system_library(std::string_view debug_id);
    /// The slice of the file at `path` that has the id, or else the system's library.
    static std::optional<MachO> open(const std::string& path, std::string_view debug_id);
    static auto fields(auto& m) { return std::tie(m.headers_, m.tables_, m.is_restricted_); }

    /// Adds the symbol table, and the bounds from the list of function starts.
    void add_symbols(SymbolTable& table) const override;
    /// Adds only those bounds, which takes less time and memory.
    void add_function_bounds(SymbolTable& table) const;

    const Tables& tables() const { return tables_; }
    /// Whether it has a __RESTRICT segment.
    bool is_restricted() const { return is_restricted_; }

private:
    static std::optional<MachO> parse_slice(const std::shared_ptr<Source>& source, uint64_t start,
                                            bool is_loaded);
    /// Returns the segment's address minus its offset, if it is the one that holds the tables.
    std::optional<uint64_t> read_segment(Bytes command, uint64_t start, bool is_loaded);

    Tables tables_;
    bool is_restricted_ = false;
};

}  // namespace sonde::object
