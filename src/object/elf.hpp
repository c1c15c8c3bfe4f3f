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

/// As in target triples, such as "x86_64".
std::string_view cpu_name(Cpu cpu);
Cpu cpu_named(std::string_view name);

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

    static auto fields(auto& s) {
        return std::tie(s.type, s.executable, s.offset, s.range, s.alignment);
    }
};

struct Section {
    static constexpr uint32_t kSymbols = 2;
    static constexpr uint32_t kNote = 7;
    static constexpr uint32_t kNoBits = 8;

    std::string name;
    uint32_t type = 0;
    bool executable = false;
    bool compressed = false;
    FileOffset offset{};
    ImageRange range;
    uint32_t link = 0;
    uint64_t alignment = 0;
    uint64_t entry_size = 0;

    static auto fields(auto& s) {
        return std::tie(s.name, s.type, s.executable, s.compressed, s.offset, s.range, s.link,
                        s.alignment, s.entry_size);
    }
};

/// The headers of a little-endian ELF file, 32 or 64 bits, which may be hostile. Sections are read
/// on demand. It needs no library and no system header, so it works on every host.
class Elf {
public:
    static Result<Elf> parse(std::shared_ptr<Source> source);
    /// Errors name the path.
    static Result<Elf> open(const std::string& path);
    /// As those, in isolation (see isolated.hpp). They are for all files but the mapped binaries
    /// that a recorder must read as they come.
    static Result<Elf> parse_isolated(std::shared_ptr<Source> source);
    static Result<Elf> open_isolated(const std::string& path);
    static auto fields(auto& e) {
        return std::tie(e.cpu_, e.is_64_bit_, e.image_base_, e.has_entry_, e.entry_, e.build_id_,
                        e.segments_, e.sections_);
    }

    const Source& source() const { return *source_; }
    std::shared_ptr<const Source> shared_source() const { return source_; }
    Cpu cpu() const { return cpu_; }
    bool is_64_bit() const { return is_64_bit_; }
    /// Empty if it has none.
    const Buffer& build_id() const { return build_id_; }
    /// The link-time address that is ImageAddress 0.
    uint64_t image_base() const { return image_base_; }
    ImageAddress from_link_address(uint64_t address) const {
        return ImageAddress{address - image_base_};
    }
    std::optional<ImageAddress> entry() const {
        return has_entry_ ? std::optional(entry_) : std::nullopt;
    }
    const std::vector<Segment>& segments() const { return segments_; }
    const std::vector<Section>& sections() const { return sections_; }

    /// The section of that name, if the file holds its content. ".debug_x" finds ".zdebug_x" too.
    const Section* section(std::string_view name) const;
    const Section* code_section_at(ImageAddress address) const;

    /// A section's content, decompressed.
    Result<Buffer> read(const Section& section) const;
    /// What is loaded at `range`; shorter if the segment ends first.
    Result<Buffer> read(ImageRange range) const;

    /// The same file, whose reads are charged to `allowance` and fail beyond it. That must outlive
    /// it.
    Elf charged_to(Allowance& allowance) const;
    bool is_charged() const { return allowance_ != nullptr; }
    /// The same file, with the content of only those of its sections, which `source` has.
    Elf reduced_to(std::span<const Section* const> kept, std::shared_ptr<Source> source) const;

private:
    struct Tables;
    /// Before `size` bytes are read at `offset`, or are inflated from `stored_size` bytes there.
    Result<> charge(FileOffset offset, uint64_t stored_size, uint64_t size) const;
    Result<> read_segments(const Tables& tables, uint64_t entry);
    Result<> read_sections(const Tables& tables);
    void find_build_id();

    std::shared_ptr<Source> source_;
    Cpu cpu_ = Cpu::kUnknown;
    bool is_64_bit_ = true;
    uint64_t image_base_ = 0;
    bool has_entry_ = false;
    ImageAddress entry_{};
    Buffer build_id_;
    std::vector<Segment> segments_;
    std::vector<Section> sections_;
    Allowance* allowance_ = nullptr;
};

/// What `segments` load from `source` at `range`; shorter if the segment ends first.
Result<Buffer> read_image(const Source& source, std::span<const Segment> segments,
                          ImageRange range);

/// Where the first byte of an executable mapping of `size` bytes from `offset` lies in the image.
std::optional<ImageAddress> locate_mapping(std::span<const Segment> segments, FileOffset offset,
                                           uint64_t size);

/// The GNU build id among ELF notes; empty if there is none.
Buffer build_id_in_notes(Bytes notes, uint64_t alignment);

}  // namespace sonde::object
