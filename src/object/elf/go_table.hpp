#pragma once

#include "object/elf/elf.hpp"
#include "object/symbol_table.hpp"

namespace sonde::object {

/// Whether the binary holds Go code, even if it is stripped.
bool is_go(const Elf& elf);

/// The pclntab of Go 1.16 or later. Go's runtime needs it to describe its own functions, so
/// stripping leaves it in place. The content may be hostile.
class GoTable {
public:
    struct Function {
        std::string_view name;
        ImageRange range;
        /// Hand-written code that sets the stack pointer, so that `frame_size` may not apply.
        bool writes_stack_pointer = false;

        /// Offsets of the lists that give a value for each instruction; 0 where there is none.
        uint32_t frame_sizes = 0;
        uint32_t files = 0;
        uint32_t lines = 0;
        uint32_t inlined_calls = 0;
        /// The numbers in `files` count from here.
        uint32_t first_file = 0;
        /// The array that the numbers in `inlined_calls` index, if it could be found.
        std::optional<ImageAddress> inline_tree;
    };
    struct Position {
        std::string_view function;
        std::string_view file;
        uint32_t line = 0;
    };

    /// Nothing if the binary has no table, or one whose header is damaged.
    static std::optional<GoTable> read(const Elf& elf);
    /// Adds all functions to `symbols`, which takes over the bytes of their names.
    static void add_symbols(const Elf& elf, SymbolTable& symbols);

    /// Signal-safe.
    std::optional<Function> function_at(ImageAddress address) const noexcept;
    /// How far the function has moved the stack pointer at `address`. Signal-safe.
    std::optional<int32_t> frame_size(const Function& function,
                                      ImageAddress address) const noexcept {
        return value_at(function.frame_sizes, function, address);
    }
    /// The function at `address` and the calls that are inlined there, outermost first. Empty
    /// unless all of them are known. `elf` is the binary that the table came from.
    std::vector<Position> positions_at(ImageAddress address, const Elf& elf) const;

private:
    /// The oldest release that writes each layout, by its magic number.
    enum class Format : uint32_t { kGo116 = 0xfffffffa, kGo118 = 0xfffffff0, kGo120 = 0xfffffff1 };

    bool parse_header(const Elf& elf, size_t offset, uint64_t link_address);
    Bytes part(uint64_t offset) const noexcept { return Bytes(bytes_).subspan(offset); }
    uint64_t list_word(uint64_t index) const noexcept;
    std::optional<Function> function(uint64_t index) const noexcept;
    /// Nothing where the list has no value, or a negative one.
    std::optional<int32_t> value_at(uint32_t list, const Function& function,
                                    ImageAddress address) const noexcept;
    std::string_view file_at(const Function& function, ImageAddress address) const;

    Buffer bytes_;
    Format format_ = Format::kGo120;
    uint8_t instruction_size_ = 1;
    uint64_t function_count_ = 0;
    /// The starts of functions count from here.
    ImageAddress text_{};
    /// The offsets of inline trees count from here.
    std::optional<ImageAddress> function_data_;
    /// Where the table's parts start in `bytes_`.
    uint64_t names_ = 0;
    uint64_t units_ = 0;
    uint64_t files_ = 0;
    uint64_t values_ = 0;
    uint64_t functions_ = 0;
};

}  // namespace sonde::object
