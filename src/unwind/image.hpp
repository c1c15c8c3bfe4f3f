#pragma once

#include <atomic>

#include "object/debug_files.hpp"
#include "object/symbol_table.hpp"
#include "unwind/table.hpp"

namespace sonde::unwind {

/// Gives a binary's instructions.
class CodeReader {
public:
    virtual ~CodeReader() = default;
    /// Copies what lies at `start` into `room`, and returns the part that could be filled.
    virtual Bytes read(ImageAddress start, std::span<uint8_t> room) const = 0;
};

/// All that one binary can tell about leaving its code: its own tables, then those of its debug
/// file, then its instructions. It reads the file on demand, and stops trusting it once it changes.
class Image final : private CodeReader {
public:
    /// `elf` must outlive the image.
    Image(const object::Elf& elf, std::string path, object::DebugFiles debug_files);

    /// Valid until the next call.
    Recipe find(ImageAddress address, bool interrupted);

    std::optional<ImageRange> function_at(ImageAddress address) {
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

    Bytes read(ImageAddress start, std::span<uint8_t> room) const override;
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
