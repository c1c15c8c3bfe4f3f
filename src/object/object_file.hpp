#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "journal/binary.hpp"
#include "object/allowance.hpp"
#include "object/source.hpp"

namespace sonde::object {

using journal::Cpu;
class SymbolTable;

/// As in target triples, such as "x86_64".
std::string_view cpu_name(Cpu cpu);
Cpu cpu_named(std::string_view name);

enum class Kind : uint8_t { kElf, kPe, kMachO, kPdb };

/// A part of a file that the loader uses. The types are ELF's. PE and Mach-O files have one segment
/// for each section.
struct Segment {
    static constexpr uint32_t kLoad = 1;
    static constexpr uint32_t kNote = 4;
    static constexpr uint32_t kEhFrameHeader = 0x6474e550;

    uint32_t type = 0;
    bool executable = false;
    FileOffset offset{};
    /// The part that the file holds.
    ImageRange range;
    uint64_t alignment = 0;

    bool is_code() const { return type == kLoad && executable; }
    /// Whether it is loaded from any of the `size` bytes at `start` in the file.
    bool overlaps(FileOffset start, uint64_t size) const {
        return type == kLoad && range.size != 0 && raw(start) < raw(offset) + range.size &&
               raw(offset) < raw(start) + size;
    }
    /// Where a mapping of this segment puts the byte at `start` in the file.
    ImageAddress address_of(FileOffset start) const {
        return ImageAddress{raw(range.start) + raw(start) - raw(offset)};
    }
    static auto fields(auto& s) {
        return std::tie(s.type, s.executable, s.offset, s.range, s.alignment);
    }
};

/// A named part of a file. The types are ELF's, and so are the names of DWARF's sections.
struct Section {
    static constexpr uint32_t kData = 1;
    static constexpr uint32_t kSymbols = 2;
    static constexpr uint32_t kNote = 7;
    /// The file does not hold the content.
    static constexpr uint32_t kNoBits = 8;

    std::string name;
    uint32_t type = 0;
    bool executable = false;
    FileOffset offset{};
    /// The size is that of the stored bytes.
    ImageRange range;

    // Only ELF has these.
    bool has_compression_header = false;
    uint32_t link = 0;
    uint64_t alignment = 0;
    uint64_t entry_size = 0;

    bool is_compressed() const { return has_compression_header || name.starts_with(".zdebug"); }
    static auto fields(auto& s) {
        return std::tie(s.name, s.type, s.executable, s.offset, s.range, s.has_compression_header,
                        s.link, s.alignment, s.entry_size);
    }
};

/// A stretch of a Source.
struct Extent {
    FileOffset start{};
    uint64_t size = 0;

    static auto fields(auto& e) { return std::tie(e.start, e.size); }
};

/// What matches a file with a profile and with its debug file. An id that a file lacks is empty.
struct Ids {
    /// An ELF file's only id. The other kinds have the rest.
    Buffer build_id;
    /// Equal in a binary and its debug file.
    std::string debug_id;
    /// The path of the PDB that a PE file names.
    std::string debug_path;
    /// What symbol servers know a PE file by, or a Mach-O file's UUID.
    std::string code_id;
    /// The digest of a PE file's PeStamp.
    uint64_t stamp = 0;

    static auto fields(auto& i) {
        return std::tie(i.build_id, i.debug_id, i.debug_path, i.code_id, i.stamp);
    }
};

class ObjectFile;
using ObjectPointer = std::shared_ptr<const ObjectFile>;

/// A binary or a debug file of any kind, which may be hostile. The object holds the file's headers,
/// and reads the rest on demand. No parser needs a library or a system header, so every kind can be
/// read on every host.
class ObjectFile {
public:
    /// Parses `source` in isolation (see isolated.hpp). A universal Mach-O file gives one object
    /// for each CPU, and a file of an unknown kind gives none.
    static std::vector<ObjectPointer> parse_any(const std::shared_ptr<Source>& source);

    virtual ~ObjectFile() = default;

    /// Adds the functions that the file's own tables name or bound. A damaged table adds nothing.
    virtual void add_symbols(SymbolTable& table) const = 0;
    /// Where an executable mapping of `size` bytes from `offset` starts in the image.
    virtual std::optional<ImageAddress> mapping_start(FileOffset offset, uint64_t size) const;

    Kind kind() const { return kind_; }
    /// This file as an Elf, a Pe, a MachO or a Pdb; null if it is of another kind.
    template <class Format>
    const Format* as() const {
        return kind_ == Format::kKind ? static_cast<const Format*>(this) : nullptr;
    }

    const Source& source() const { return *source_; }
    std::shared_ptr<const Source> shared_source() const { return source_; }
    Cpu cpu() const { return headers_.cpu; }
    bool is_64_bit() const { return headers_.is_64_bit; }
    const Ids& ids() const { return headers_.ids; }
    /// The link-time address that is ImageAddress 0.
    uint64_t image_base() const { return headers_.image_base; }
    ImageAddress from_link_address(uint64_t address) const {
        return ImageAddress{address - image_base()};
    }
    const std::vector<Segment>& segments() const { return headers_.segments; }
    const std::vector<Section>& sections() const { return headers_.sections; }

    /// The section of that name, if the file holds its content. ".debug_x" finds ".zdebug_x" too.
    const Section* section(std::string_view name) const;
    const Section* code_section_at(ImageAddress address) const;
    bool has_dwarf() const { return section(".debug_info") != nullptr; }

    /// Gives exactly `size` bytes, or fails.
    using Decompressor = Result<Buffer> (*)(Bytes compressed, uint64_t size);
    /// Only the command links these, and it sees to their isolation. Without the first, zlib itself
    /// is used, which takes three times as long.
    struct Decompressors {
        Decompressor zlib;
        Decompressor zstd;
    };
    /// A section's content, decompressed.
    Result<Buffer> read(const Section& section, Decompressors decompressors = {}) const;
    /// What is loaded at `range`; shorter if the segment ends first.
    Result<Buffer> read(ImageRange range) const;
    /// The same, but empty where that fails.
    Buffer read_or_empty(ImageRange range) const;

protected:
    struct Headers {
        Cpu cpu = Cpu::kUnknown;
        bool is_64_bit = true;
        uint64_t image_base = 0;
        Ids ids;
        /// The offsets in both lists count from the start of the source.
        std::vector<Segment> segments;
        std::vector<Section> sections;

        static auto fields(auto& h) {
            return std::tie(h.cpu, h.is_64_bit, h.image_base, h.ids, h.segments, h.sections);
        }
    };

    explicit ObjectFile(Kind kind) : kind_(kind) {}
    ObjectFile(const ObjectFile&) = default;
    ObjectFile(ObjectFile&&) = default;
    ObjectFile& operator=(const ObjectFile&) = default;
    ObjectFile& operator=(ObjectFile&&) = default;

    /// For a format whose sections are its segments too.
    void add_section_and_segment(Section section);

    std::shared_ptr<Source> source_;
    Headers headers_;
    /// If this is set, every read is charged to it, and fails once it is used up.
    Allowance* allowance_ = nullptr;

private:
    /// Called before `size` bytes are read from `stored`, or are inflated from it.
    Result<> charge(Extent stored, uint64_t size) const;

    Kind kind_;
};

/// What `segments` load from `source` at `range`; shorter if the segment ends first.
Result<Buffer> read_image(const Source& source, std::span<const Segment> segments,
                          ImageRange range);

/// Where the first byte of an executable mapping of `size` bytes from `offset` lies in the image.
std::optional<ImageAddress> locate_mapping(std::span<const Segment> segments, FileOffset offset,
                                           uint64_t size);

}  // namespace sonde::object
