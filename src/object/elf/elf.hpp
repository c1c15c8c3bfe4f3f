#pragma once

#include "object/object_file.hpp"

namespace sonde::object {

/// A little-endian ELF file of 32 or 64 bits.
class Elf final : public ObjectFile {
public:
    static constexpr Kind kKind = Kind::kElf;

    Elf() : ObjectFile(kKind) {}
    static Result<Elf> parse(std::shared_ptr<Source> source);
    /// Errors name the path.
    static Result<Elf> open(const std::string& path);
    /// The same two in isolation (see isolated.hpp). Use them for every file but the mapped
    /// binaries, which a recorder must read without delay.
    static Result<Elf> parse_isolated(std::shared_ptr<Source> source);
    static Result<Elf> open_isolated(const std::string& path);
    static auto fields(auto& e) { return std::tie(e.headers_, e.has_entry_, e.entry_); }

    /// Adds the symbol tables, and the stubs of the PLT.
    void add_symbols(SymbolTable& table) const override;
    std::optional<ImageAddress> mapping_start(FileOffset offset, uint64_t size) const override;

    /// Empty if the file has none.
    const Buffer& build_id() const { return ids().build_id; }
    std::optional<ImageAddress> entry() const {
        return has_entry_ ? std::optional(entry_) : std::nullopt;
    }
    /// The image address of the first segment of code, minus its offset in the file.
    std::optional<uint64_t> code_shift() const;

    /// The same file, whose reads are charged to `allowance` and fail beyond it. The allowance must
    /// outlive the result.
    Elf charged_to(Allowance& allowance) const;
    bool is_charged() const { return allowance_ != nullptr; }
    /// The same file, reduced to the sections in `kept`, whose content comes from `source`.
    Elf reduced_to(std::span<const Section* const> kept, std::shared_ptr<Source> source) const;

private:
    struct Tables;
    Result<> read_segments(const Tables& tables, uint64_t entry);
    Result<> read_sections(const Tables& tables);
    void find_build_id();

    bool has_entry_ = false;
    ImageAddress entry_{};
};

/// The content of the first ELF note of that owner and type; empty if there is none.
Bytes find_note(Bytes notes, uint64_t alignment, std::string_view owner, uint32_t type);
/// The GNU build id among ELF notes; empty if there is none.
Buffer build_id_in_notes(Bytes notes, uint64_t alignment);

}  // namespace sonde::object
