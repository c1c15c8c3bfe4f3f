#include "symbols/demangle.hpp"

#if __has_include(<cxxabi.h>)
#include <cxxabi.h>
#endif

#include <algorithm>
#include <array>
#include <memory>

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "symbols/expansion.hpp"
#include "symbols/languages.hpp"

namespace sonde::symbols {
namespace {

std::optional<char> rust_escape(std::string_view code) {
    using Escape = std::pair<std::string_view, char>;
    constexpr std::array<Escape, 8> kEscapes{{{"SP", '@'},
                                              {"BP", '*'},
                                              {"RF", '&'},
                                              {"LT", '<'},
                                              {"GT", '>'},
                                              {"LP", '('},
                                              {"RP", ')'},
                                              {"C", ','}}};
    if (auto found = std::ranges::find(kEscapes, code, &Escape::first); found != kEscapes.end())
        return found->second;
    auto point = code.starts_with('u') ? parse_number(code.substr(1), 16) : std::nullopt;
    return point && *point < 0x80 ? std::optional(static_cast<char>(*point)) : std::nullopt;
}

void append_rust_part(std::string& out, std::string_view part) {
    if (part.starts_with("_$")) part.remove_prefix(1);
    while (!part.empty()) {
        size_t close = part.starts_with('$') ? part.find('$', 1) : std::string_view::npos;
        if (auto escaped =
                close < part.size() ? rust_escape(part.substr(1, close - 1)) : std::nullopt) {
            out += *escaped;
            part.remove_prefix(close + 1);
        } else if (part.starts_with("..")) {
            out += "::";
            part.remove_prefix(2);
        } else {
            out += part[0];
            part.remove_prefix(1);
        }
    }
}

/// Rust's older scheme is a C++ nested name whose last part is "h" and a 16-digit hash.
std::optional<std::string> demangle_legacy_rust(std::string_view name) {
    if (!name.starts_with("_ZN")) return std::nullopt;
    name.remove_prefix(3);
    std::string out;
    while (true) {
        std::string_view digits = name.substr(0, name.find_first_not_of("0123456789"));
        auto size = parse_number(digits);
        if (!size || *size >= name.size() - digits.size()) return std::nullopt;
        std::string_view part = name.substr(digits.size(), *size);
        name.remove_prefix(digits.size() + *size);
        if (name == "E" || name.starts_with("E.")) {
            bool is_hash = part.size() == 17 && part[0] == 'h' && parse_number(part.substr(1), 16);
            return is_hash && !out.empty() ? std::optional(out) : std::nullopt;
        }
        if (!out.empty()) out += "::";
        append_rust_part(out, part);
    }
}

/// The start of `text`, and a hash of `whole` that keeps it apart from others with that start.
std::string abridged(std::string_view text, std::string_view whole) {
    std::string hash = format("... [{:08x}{:08x}]", checksum(as_bytes(whole)),
                              checksum(as_bytes(whole.substr(whole.size() / 2))));
    size_t size = std::min(text.size(), kMaxNameSize - hash.size());
    constexpr uint8_t kFollowerMask = 0xc0;
    constexpr uint8_t kFollower = 0x80;  // Of a character's first byte in UTF-8.
    while (size != 0 && size < text.size() &&
           (static_cast<uint8_t>(text[size]) & kFollowerMask) == kFollower)
        size--;
    return std::string(text.substr(0, size)) + hash;
}

/// One function can have several local classes of one name. A discriminator counts them from the
/// second: "_0", "_1" and so on. Demanglers drop it, so it is what can go without changing `text`.
std::string discriminator_of(const std::string& name, std::string_view text,
                             ItaniumDemangler demangler) {
    constexpr size_t kMostTries = 8;
    size_t at = name.starts_with("_ZZ") ? 0 : std::string::npos;
    for (size_t i = 0; i < kMostTries && (at = name.find("E_", at)) != std::string::npos; i++) {
        auto number = parse_number(std::string_view(name).substr(++at + 1, 1));
        auto shorter = number ? bounded_itanium_name(std::string(name).erase(at, 2)) : std::nullopt;
        std::unique_ptr<char, decltype(&std::free)> without(shorter ? demangler(*shorter) : nullptr,
                                                            std::free);
        if (without && without.get() == text) return format("#{}", *number + 2);
    }
    return {};
}

}  // namespace

bool is_mangled(std::string_view name) {
    return name.starts_with("_Z") || name.starts_with("_R") ||
           (name.starts_with("_D") && parse_number(name.substr(2, 1)));
}

std::string shortened(std::string name) {
    if (name.size() <= kMaxNameSize) return name;
    return abridged(name, name);
}

std::optional<std::string> demangle_itanium(std::string_view name, ItaniumDemangler demangler) {
    // Without the prefix, a C function named "i" would be read as the type int.
    auto bounded = name.starts_with("_Z") ? bounded_itanium_name(name) : std::nullopt;
    std::unique_ptr<char, decltype(&std::free)> text(bounded ? demangler(*bounded) : nullptr,
                                                     std::free);
    if (!text) return std::nullopt;
    if (*bounded != name) return abridged(text.get(), name);
    return shortened(text.get() + discriminator_of(*bounded, text.get(), demangler));
}

std::string demangle(std::string_view name) {
    if (size_t at = name.find('@'); is_mangled(name) && at != std::string_view::npos)
        return shortened(demangle(name.substr(0, at)) += name.substr(at));
    for (auto demangler : {demangle_legacy_rust, demangle_d, demangle_fortran, demangle_haskell,
                           demangle_ocaml, demangle_pascal}) {
        if (auto text = demangler(name)) return shortened(*std::move(text));
    }

#if __has_include(<cxxabi.h>)
    auto text = demangle_itanium(name, [](const std::string& symbol) {
        return abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr);
    });
    if (text) return *std::move(text);
#endif
    return shortened(std::string(name));
}

std::string_view without_clone_suffix(std::string_view name) {
    if (name.find('.') == std::string_view::npos) return name;
    for (std::string_view suffix :
         {".cold", ".part", ".isra", ".constprop", ".lto_priv", ".llvm", ".localalias"}) {
        size_t start = name.find(suffix);
        if (start == std::string_view::npos) continue;
        std::string_view rest = name.substr(start + suffix.size());
        bool is_numbered = rest.size() > 1 && rest[0] == '.' && rest[1] >= '0' && rest[1] <= '9';
        if (is_numbered || (rest.empty() && (suffix == ".cold" || suffix == ".localalias")))
            name = name.substr(0, start);
    }
    return name;
}

}  // namespace sonde::symbols
