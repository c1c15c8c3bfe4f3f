#pragma once

#include <atomic>

#include "object/elf/debug_files.hpp"
#include "object/elf/go_table.hpp"
#include "unwind/code_reader.hpp"
#include "unwind/image.hpp"
#include "unwind/table.hpp"

namespace sonde::unwind {

/// Unwinds an ELF binary by Go's table, then by its other tables, then by those of its debug file,
/// then by its instructions. It stops trusting the file once that changes.
class ElfImage final : public Image, private CodeReader {
public:
    /// `elf` must outlive the image.
    ElfImage(const object::Elf& elf, std::string path, object::DebugFiles debug_files);

    Recipe find(ImageAddress address, bool interrupted) override;
    std::optional<ImageRange> function_at(ImageAddress address) override {
        return table_.function_at(address);
    }
    std::optional<ImageAddress> find_skipped_caller(ImageAddress callee,
                                                    ImageAddress next) const override;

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
    Recipe amend(Recipe recipe, const Site& site) const;
    Recipe infer(const Site& site) const;
    Recipe infer_in_stubs(const Site& site, const object::Section& section) const;
    /// Calls `work_out` unless its result is known already.
    template <class WorkOut>
    Recipe remembered(const Site& site, WorkOut work_out);
    bool has_function_in(ImageRange range) const;
    bool is_entry_code(ImageAddress address) const;

    const object::Elf& elf_;
    std::string path_;
    object::DebugFiles debug_files_;
    /// False if the file has changed, or its tables are too large to read.
    bool intact_ = true;
    object::Allowance allowance_;
    std::optional<object::GoTable> go_table_;
    Table table_;
    Fallbacks fallbacks_;
    /// Its store releases `fallbacks_` to `peek`.
    std::atomic<bool> has_fallbacks_ = false;
    HashMap<std::pair<ImageAddress, bool>, Recipe> remembered_;
};

}  // namespace sonde::unwind
