#pragma once

#include "object/debug_files.hpp"
#include "object/symbol_table.hpp"
#include "unwind/table.hpp"

namespace sonde::unwind {

/// All that one binary can tell about leaving its code: its own tables, then those of its debug
/// file, then its instructions. It reads the file on demand, and stops trusting it once it changes.
class Image {
public:
    /// `elf` and `debug_files` must outlive the image.
    Image(const object::Elf& elf, std::string path, const object::DebugFiles& debug_files);

    /// Valid until the next call.
    Recipe find(ImageAddress address, bool interrupted);

private:
    void load_fallbacks();
    Recipe infer(ImageAddress address, bool interrupted);
    /// Whether the call at `address` is the one that overwrites its caller's saved registers.
    bool is_installing_call(ImageAddress address) const;
    bool is_entry_code(ImageAddress address) const;

    const object::Elf& elf_;
    std::string path_;
    const object::DebugFiles& debug_files_;
    bool intact_ = true;
    Table table_;
    /// Loaded at the first address that the table lacks, which most binaries never show.
    std::optional<object::SymbolTable> symbols_;
    HashMap<std::pair<ImageAddress, bool>, Recipe> inferred_;
};

}  // namespace sonde::unwind
