#pragma once

#include <map>

#include "object/identity.hpp"

namespace sonde::object {

/// The headers of a binary or a debug file for Windows or macOS, which may be hostile. They are
/// read alike on every host.
struct ForeignFile {
    enum class Kind : uint8_t { kPe, kPdb, kMachO };

    /// A universal Mach-O file gives one for each CPU, and a file of any other kind none. It
    /// works in isolation (see isolated.hpp).
    static std::vector<ForeignFile> parse(const std::shared_ptr<Source>& source);

    struct Function {
        uint64_t size = 0;
        /// As a C compiler would spell it. Empty if only the bounds are known.
        std::string name;
        /// If it is a part that lies apart, such as a cold one: where its function starts.
        std::optional<ImageAddress> part_of;
    };
    using Functions = std::map<ImageAddress, Function>;
    /// From the symbol table, the exports, and the lists of where functions start.
    Functions read_functions() const;

    Kind kind = Kind::kPe;
    std::shared_ptr<Source> source;
    /// Its part of the source.
    FileOffset start{};
    uint64_t size = 0;
    Cpu cpu = Cpu::kUnknown;
    /// The link-time address that is ImageAddress 0.
    uint64_t image_base = 0;
    /// Equal in a binary and its debug file; empty if it has none.
    std::string debug_id;
    /// Of the PDB that a PE file names.
    std::string debug_path;
    /// What symbol servers know a PE file by, or a Mach-O file's UUID.
    std::string code_id;
    /// As in PeStamp.
    uint64_t stamp = 0;
    /// Their offsets count from the start of the source.
    std::vector<Segment> segments;
    bool has_dwarf = false;

    /// Where the tables are that `read_functions` needs.
    struct Table {
        uint64_t start = 0;
        uint64_t size = 0;

        static auto fields(auto& t) { return std::tie(t.start, t.size); }
    };
    Table symbols, names, bounds, exports;

    // Only Mach-O has these.
    Table signature;
    ImageRange compact_unwind, eh_frame, stubs;
    bool is_restricted = false;

    /// All but the source.
    static auto fields(auto& f) {
        return std::tie(f.kind, f.start, f.size, f.cpu, f.image_base, f.debug_id, f.debug_path,
                        f.code_id, f.stamp, f.segments, f.has_dwarf, f.symbols, f.names, f.bounds,
                        f.exports, f.signature, f.compact_unwind, f.eh_frame, f.stubs,
                        f.is_restricted);
    }

    /// As much of it as one segment holds.
    Buffer read(ImageRange range) const;
};

/// The function that covers `address`, or the end.
ForeignFile::Functions::const_iterator function_at(const ForeignFile::Functions& functions,
                                                   ImageAddress address);

/// What tells builds of a PE file apart, and reads the same in the file as in memory.
struct PeStamp {
    /// Once it is loaded.
    uint64_t size = 0;
    /// Of its link time, checksum and sections. Never 0.
    uint64_t digest = 0;
};
std::optional<PeStamp> stamp_of_pe(Bytes first_page);

// One pair for each format. What cannot be read is left out.
std::optional<ForeignFile> parse_pe(const std::shared_ptr<Source>& source);
ForeignFile::Functions read_pe_functions(const ForeignFile& file);
std::vector<ForeignFile> parse_mach_o(const std::shared_ptr<Source>& source);
ForeignFile::Functions read_mach_o_functions(const ForeignFile& file);
std::optional<ForeignFile> parse_pdb(const std::shared_ptr<Source>& source);

/// As much of those bytes as the source has.
Buffer read_some(const Source& source, uint64_t offset, uint64_t size);
/// Has each function without a size reach to the next one, or to the end of its code.
void close_gaps(ForeignFile::Functions& functions, std::span<const Segment> segments);

}  // namespace sonde::object
