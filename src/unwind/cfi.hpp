#pragma once

#include <optional>
#include <vector>

#include "unwind/rule.hpp"

/// DWARF call frame information, as in .eh_frame and .debug_frame. All input may be hostile.
namespace sonde::unwind {

struct CfiSection {
    enum class Flavor : uint8_t { kEhFrame, kDebugFrame };
    Flavor flavor = Flavor::kEhFrame;
    Buffer bytes;
    /// Where the section is loaded, for addresses relative to it.
    ImageAddress address{};
    /// For absolute addresses.
    uint64_t image_base = 0;
};

/// Where a function starts, and where its description (FDE) lies in the section.
struct FdeLink {
    uint32_t start = 0;
    uint32_t offset = 0;
};

/// Lists a section's functions by reading all of it. Unsorted.
std::vector<FdeLink> scan_functions(const CfiSection& section);

struct EhFrameHeader {
    ImageAddress eh_frame{};
    /// Empty where the linker left the table out.
    std::vector<FdeLink> functions;
};
std::optional<EhFrameHeader> parse_eh_frame_header(const CfiSection& header);

/// A function's description, together with the part that functions share (CIE).
struct Fde {
    ImageRange range;
    uint64_t code_alignment = 0;
    int64_t data_alignment = 0;
    uint64_t return_register = 0;
    bool signal_frame = false;
    Bytes initial_instructions;
    Bytes instructions;
};
std::optional<Fde> parse_fde(const CfiSection& section, uint64_t offset);

/// Receives what an FDE's instructions describe.
class RowSink {
public:
    virtual ~RowSink() = default;
    /// `rule` holds from `offset` bytes into the function until the next row.
    virtual void add_row(uint64_t offset, const Rule& rule) = 0;
    /// Returns the value by which rules refer to an expression: its length and its operations, as
    /// they lie in the section.
    virtual int64_t add_expression(Bytes block) = 0;
};

/// From the first instruction that is damaged or unknown, the rule is invalid.
void run_instructions(const Fde& fde, RowSink& sink);

}  // namespace sonde::unwind
