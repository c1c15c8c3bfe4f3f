#include "profile/building/jit_names.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace sonde::profile {
namespace {

/// Where the ":NUMBER" at the end of `text` begins, or else the size.
size_t number_suffix(std::string_view text) {
    size_t colon = text.rfind(':');
    return colon < text.size() && parse_number(text.substr(colon + 1)) ? colon : text.size();
}

/// "NAME FILE:LINE:COLUMN", after a mark of the tier. WebAssembly has "NAME-INDEX-TIER".
JitFunction v8_function(std::string_view text) {
    // Newer versions put an "o" first for code that replaces a running loop.
    if (text.starts_with("o*") || text.starts_with("o+")) text.remove_prefix(1);
    if (text.find_first_of("~^+*") == 0)
        text.remove_prefix(text.substr(1).starts_with('\'') ? 2 : 1);
    for (std::string_view tier : {"-liftoff", "-turbofan"}) {
        if (text.ends_with(tier)) return {text.substr(0, text.size() - tier.size())};
    }
    size_t end = number_suffix(text.substr(0, number_suffix(text)));
    if (end == text.size()) return {text};
    std::string_view position = text.substr(end + 1);
    text = text.substr(0, end);
    // Both a name, as in "get size", and a path can have spaces.
    size_t space = std::min({text.find(" /"), text.find(" file://"), text.find(" node:")});
    if (space == std::string_view::npos) space = text.rfind(' ');
    if (space == std::string_view::npos) return {text, {}, position};
    std::string_view file = text.substr(space + 1);
    if (file.starts_with("file://")) file.remove_prefix(file.find("//") + 2);
    return {text.substr(0, space), file, position};
}

}  // namespace

JitFunction JitFunction::of(std::string_view code_name) {
    constexpr std::array<std::string_view, 6> kKindsOfV8{
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
    constexpr std::array<std::string_view, 8> kTiersOfDotNet{
        "[PreJIT]",           "[MinOptJitted]",
        "[QuickJitted]",      "[Optimized]",
        "[OptimizedTier1]",   "[OptimizedTier1OSR]",
        "[InstrumentedTier]", "[InstrumentedTierOptimized]"};
    for (std::string_view kind : kKindsOfV8) {
        // A C++ name, as from LLVM's JIT, has a second colon.
        if (code_name.starts_with(kind) && !code_name.substr(kind.size()).starts_with(':'))
            return v8_function(code_name.substr(kind.size()));
    }
    for (std::string_view tier : kTiersOfDotNet) {
        if (code_name.ends_with(tier)) return {code_name.substr(0, code_name.size() - tier.size())};
    }
    return {code_name};
}

}  // namespace sonde::profile
