#include "formats/text/text.hpp"

namespace sonde::formats {
namespace {

constexpr std::string_view kOperator = "operator";

/// How much of what follows "operator" belongs to its name.
size_t operator_length(std::string_view rest) {
    if (rest.starts_with("()") || rest.starts_with("[]")) return 2;
    size_t end =
        rest.starts_with(' ') ? rest.find_first_of("(<") : rest.find_first_not_of("<>=!+-*/%&|^~,");
    return std::min(end, rest.size());
}

}  // namespace

std::string brief_name(std::string_view name) {
    constexpr std::string_view kAnonymous = "(anonymous namespace)::";
    bool has_parts = name.find("::") != std::string_view::npos || name.ends_with(')');
    if (!has_parts || name.starts_with('[') || name.starts_with('<')) return std::string(name);
    std::string kept;
    size_t depth = 0;
    bool has_parameters = false;
    for (std::string_view rest = name; !rest.empty();) {
        size_t length = 1;
        if (rest.starts_with(kAnonymous)) {
            length = kAnonymous.size();
        } else if (rest.starts_with(kOperator)) {
            length = kOperator.size() + operator_length(rest.substr(kOperator.size()));
            if (depth == 0) kept += rest.substr(0, length);
        } else if (depth == 0 && rest.starts_with(" [") && !rest.starts_with(" [clone ")) {
            return kept += rest;  // What tells it from its namesakes.
        } else if (rest[0] == '<' || rest[0] == '(' || rest[0] == '[') {
            has_parameters = has_parameters || (depth == 0 && rest[0] == '(' && kept != "decltype");
            depth++;
        } else if (rest[0] == '>' || rest[0] == ')' || rest[0] == ']') {
            depth -= depth > 0 ? 1 : 0;
        } else if (depth == 0 && rest[0] == ' ' && has_parameters) {
            // As " const".
            length = std::min({rest.find_first_of(":[@#", 1), rest.find(" [", 1), rest.size()});
        } else if (depth == 0 && rest[0] == ' ') {
            // What came before was the type of the result.
            if (!rest.starts_with(" <") && (kept != "decltype" || !rest.starts_with(" (")))
                kept.clear();
        } else if (depth == 0) {
            kept += rest[0];
        }
        rest.remove_prefix(length);
    }
    return kept.empty() ? std::string(name) : kept;
}

}  // namespace sonde::formats
