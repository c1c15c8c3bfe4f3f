#include "symbols/languages.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace sonde::symbols {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
    std::string out;
    for (size_t at = 0; (at = text.find(from)) != kNowhere; text.remove_prefix(at + from.size()))
        out.append(text.substr(0, at)).append(to);
    return out.append(text);
}

/// GHC writes each character that is no letter or digit as "z" or "Z" and a letter.
std::string z_decoded(std::string_view text) {
    constexpr std::string_view kCodes = "abcdeghilmnpqrstuvzLRMNCZ";
    constexpr std::string_view kMeanings = "&|^$=>#.<-!+'\\/*_%z()[]:Z";
    std::string out;
    for (size_t i = 0; i < text.size(); i++) {
        bool escapes = (text[i] == 'z' || text[i] == 'Z') && i + 1 < text.size();
        size_t code = escapes ? kCodes.find(text[i + 1]) : kNowhere;
        out += code != kNowhere ? kMeanings[code] : text[i];
        if (code != kNowhere) i++;
    }
    return out;
}

}  // namespace

// __MODULE_MOD_PROCEDURE. Fortran's own names are in lower case.
std::optional<std::string> demangle_fortran(std::string_view name) {
    bool fits = name.starts_with("__") && name.find("_MOD_", 3) != kNowhere &&
                std::ranges::count_if(name, is_capital) == 3;
    if (!fits) return std::nullopt;
    return replaced(name.substr(2), "_MOD_", "::");
}

// PACKAGE_MODULE_FUNCTION_info. A program's own modules have no package.
std::optional<std::string> demangle_haskell(std::string_view name) {
    constexpr std::string_view kEnding = "_info";
    if (!name.ends_with(kEnding)) return std::nullopt;
    name.remove_suffix(kEnding.size());
    if (std::ranges::count(name, '_') == 2 && !is_capital(name[0])) take_until(name, '_');
    std::string module = z_decoded(take_until(name, '_'));
    std::string function = z_decoded(name);
    if (module.empty() || !is_capital(module[0]) || name.empty() || name.find('_') != kNowhere)
        return std::nullopt;
    // A C function can have that form too, so it must show a sign of Haskell.
    size_t dot = module.find('.');
    bool is_nested = dot != kNowhere && is_capital(module[dot + 1]);
    if (module != "Main" && !is_nested && function[0] != '$') return std::nullopt;
    return module + "." + function;
}

// camlMODULE__FUNCTION_NUMBER, where "$" and two hex digits stand for a character. Since OCaml 5.1,
// a dot or a "$" follows the module.
std::optional<std::string> demangle_ocaml(std::string_view name) {
    constexpr std::string_view kOperators = "!#$%&'*+-./:<=>?@^|~[](),";
    if (name.size() <= 4 || !name.starts_with("caml") || !is_capital(name[4])) return std::nullopt;
    std::string text = replaced(name.substr(4), "__", ".");
    std::string out;
    for (size_t i = 0; i < text.size(); i++) {
        Buffer code = from_hex(text[i] == '$' ? text.substr(i + 1, 2) : "");
        if (!code.empty() && kOperators.find(as_text(code)) != kNowhere) {
            out += as_text(code);
            i += 2;
        } else {
            out += text[i] == '$' ? '.' : text[i];
        }
    }
    if (out.find('.') == kNowhere) return std::nullopt;
    return out;
}

// UNIT$_$CLASS_$__$$_FUNCTION$PARAMETER$PARAMETER$$RESULT. A program's name begins with "P$".
std::optional<std::string> demangle_pascal(std::string_view name) {
    constexpr std::string_view kDivider = "_$$_";
    size_t divider = name.rfind(kDivider);
    if (divider == kNowhere || divider == 0) return std::nullopt;
    std::string_view function = name.substr(divider + kDivider.size());
    function = function.substr(0, function.find("$$"));
    std::string_view scope = name.substr(0, divider);
    if (scope.starts_with("P$")) scope.remove_prefix(2);
    std::string out = replaced(replaced(scope, "$_$", "."), "_$_", ".");
    if (!out.ends_with('.')) out += '.';
    // An operator's name begins with the sign that otherwise starts a parameter.
    size_t parameters = function.find('$', 1);
    out += function.substr(0, parameters);
    if (parameters == kNowhere) return out;
    return out + "(" + replaced(function.substr(parameters + 1), "$", ", ") + ")";
}

// PACKAGE__SUBPROGRAM__NUMBER, where the number counts overloads.
std::string decode_ada(std::string_view name) {
    std::string out = replaced(name, "__", ".");
    for (size_t i = 0; i + 1 < out.size(); i++) {
        if (out[i] == '.' && out[i + 1] >= '0' && out[i + 1] <= '9') out[i] = '#';
    }
    return out;
}

std::string_view rust_hash(std::string_view name) {
    constexpr size_t kDigits = 16;
    constexpr std::string_view kStart = "17h";
    size_t end = name.ends_with('E') ? name.size() - 1 : name.rfind("E.");
    if (!name.starts_with("_ZN") || end == kNowhere || end < kStart.size() + kDigits) return {};
    std::string_view hash = name.substr(end - kDigits, kDigits);
    return name.substr(0, end - kDigits).ends_with(kStart) && parse_number(hash, 16) ? hash : "";
}

}  // namespace sonde::symbols
