#include "debuginfo/listing/references.hpp"

#include "base/text.hpp"

namespace sonde::debuginfo {
namespace {

/// Such as "0x1f" or "-8", modulo 2^64.
std::optional<uint64_t> parse_distance(std::string_view text) {
    bool is_negative = text.starts_with('-');
    text = trimmed(text.substr(is_negative || text.starts_with('+') ? 1 : 0));
    auto size = text.starts_with("0x") ? parse_number(text.substr(2), 16) : parse_number(text);
    return size && is_negative ? 0 - *size : size;
}

/// Distances count from the next instruction.
std::optional<Reference> find_x86_reference(std::string_view text, uint64_t next) {
    using enum Reference::Kind;
    constexpr std::string_view kRelative = "[rip ";
    if (size_t start = text.find(kRelative); start != std::string_view::npos) {
        std::string_view rest = text.substr(start + kRelative.size());
        auto distance = parse_distance(take_until(rest, ']'));
        if (!distance) return std::nullopt;
        return Reference{text.starts_with("lea ") ? kAddress : kMemory, next + *distance};
    }
    size_t position = text.rfind(' ') + 1;
    auto distance = parse_distance(text.substr(position));
    // Prefixes such as "bnd" may precede the mnemonic.
    std::string_view mnemonic = trimmed(text.substr(0, position));
    mnemonic.remove_prefix(mnemonic.rfind(' ') + 1);
    bool is_jump =
        mnemonic.starts_with('j') || mnemonic.starts_with("loop") || mnemonic == "xbegin";
    if (!distance || (!is_jump && mnemonic != "call")) return std::nullopt;
    return Reference{is_jump ? kJump : kCall, next + *distance, position};
}

std::optional<Reference> find_arm64_reference(std::string_view text, uint64_t address) {
    using enum Reference::Kind;
    constexpr uint64_t kPageMask = 0xfff;
    size_t position = text.rfind('#');
    if (position == std::string_view::npos || text.find('[') != std::string_view::npos)
        return std::nullopt;
    auto distance = parse_distance(text.substr(position + 1));
    if (!distance) return std::nullopt;
    std::string_view mnemonic = text.substr(0, text.find_first_of(" ."));
    for (std::string_view jump : {"b", "bc", "cbz", "cbnz", "tbz", "tbnz"}) {
        if (mnemonic == jump) return Reference{kJump, address + *distance, position};
    }
    if (mnemonic == "bl") return Reference{kCall, address + *distance, position};
    if (mnemonic == "adr") return Reference{kAddress, address + *distance, position};
    if (mnemonic == "adrp") return Reference{kPage, (address & ~kPageMask) + *distance, position};
    if (mnemonic == "ldr" || mnemonic == "ldrsw" || mnemonic == "prfm")
        return Reference{kMemory, address + *distance, position};
    return std::nullopt;
}

}  // namespace

std::optional<Reference> find_reference(journal::Cpu cpu, std::string_view text, uint64_t address,
                                        uint32_t size) {
    return cpu == journal::Cpu::kArm64 ? find_arm64_reference(text, address)
                                       : find_x86_reference(text, address + size);
}

}  // namespace sonde::debuginfo
