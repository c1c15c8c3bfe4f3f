#pragma once

#include "base/hash_map.hpp"
#include "object/pe/pe.hpp"
#include "unwind/image.hpp"

namespace sonde::unwind {

/// Unwinds an x86-64 PE file by its .pdata and .xdata, which Microsoft's "x64 exception handling"
/// describes.
class PeImage final : public Image {
public:
    /// Only ntdll.dll `has_roots`, the functions that threads start in.
    explicit PeImage(const object::Pe& file, bool has_roots = false);

    Recipe find(ImageAddress address, bool interrupted) override;
    std::optional<ImageRange> function_at(ImageAddress address) override;

private:
    /// A RUNTIME_FUNCTION.
    struct Entry {
        uint32_t start;
        uint32_t end;
        uint32_t info;
    };
    Recipe work_out(ImageAddress address, bool interrupted) const;
    const Entry* entry_at(uint64_t address) const;
    Buffer read(uint64_t address, uint64_t size) const;
    std::optional<Rule> undo_prologue(Entry entry, uint64_t address) const;
    std::optional<Rule> finish_epilogue(uint64_t address) const;
    bool starts_function(uint64_t address) const;

    const object::Pe& file_;
    /// Sorted.
    std::vector<Entry> entries_;
    /// The functions that threads start in.
    std::vector<ImageRange> roots_;
    HashMap<std::pair<ImageAddress, bool>, Recipe> known_;
};

}  // namespace sonde::unwind
