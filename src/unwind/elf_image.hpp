#pragma once

#include <atomic>

#include "object/elf/debug_files.hpp"
#include "object/symbol_table.hpp"
#include "unwind/image.hpp"
#include "unwind/table.hpp"

namespace sonde::unwind {

/// Gives a binary's instructions.
class CodeReader {
public:
    virtual ~CodeReader() = default;
    /// Copies what lies at `start` into `buffer`, and returns the part that could be filled.
    virtual Bytes read(ImageAddress start, std::span<uint8_t> buffer) const = 0;
};

/// Unwinds an ELF binary by its own tables, then by those of its debug file, then by its
/// instructions. It stops trusting the file once that changes.
class ElfImage final : public Image, private CodeReader {
public:
    /// `elf` must outlive the image.
    ElfImage(const object::Elf& elf, std::string path, object::DebugFiles debug_files);

    Recipe find(ImageAddress address, bool interrupted) override;
    std::optional<ImageRange> function_at(ImageAddress address) override {
        return table_.function_at(address);
    }

    /// As `find`, but signal-safe if `code` is, and thread-safe beside all other calls. Where it
    /// needs `load_fallbacks` first, the recipe is kPending. It takes 24 KiB of stack.
    Recipe peek(ImageAddress address, bool interrupted, const CodeReader& code) const noexcept;
    /// Reads the symbols and the debug file, which are needed only where the table has a gap.
    void load_fallbacks();

private:
    struct Fallbacks {
        Table table;
        object::SymbolTable symbols;
    };

    Bytes read(ImageAddress start, std::span<uint8_t> buffer) const override;
    /// Corrects what a table says, where tables are known to mislead.
    Recipe amend(Recipe recipe, ImageAddress address, bool interrupted,
                 const CodeReader& code) const;
    Recipe infer(ImageAddress address, bool interrupted, const CodeReader& code) const;
    bool has_function_in(ImageRange range) const;
    bool is_entry_code(ImageAddress address) const;

    const object::Elf& elf_;
    std::string path_;
    object::DebugFiles debug_files_;
    /// False if the file has changed, or its tables are too large to read.
    bool intact_ = true;
    object::Allowance allowance_;
    Table table_;
    Fallbacks fallbacks_;
    /// Its store releases `fallbacks_` to `peek`.
    std::atomic<bool> has_fallbacks_ = false;
    HashMap<std::pair<ImageAddress, bool>, Recipe> inferred_;
};

}  // namespace sonde::unwind
