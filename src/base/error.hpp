#pragma once

#include <string_view>

#include "base/text.hpp"
#include "sonde/result.hpp"

namespace sonde {

template <class... Args>
Error fail(fmt::format_string<Args...> text, Args&&... args) {
    return {sonde::format(text, std::forward<Args>(args)...)};
}

/// "WHAT: the system's words for `code`".
Error system_error(std::string_view what, int code);

/// "CONTEXT: the cause's message".
Error within(std::string_view context, const Error& cause);

/// Bytes, above 0, such as "4096", "512K" or "2MiB". `name` is what the message calls it.
Result<uint64_t> parse_size(std::string_view name, std::string_view text);

}  // namespace sonde

/// Returns the error of a failed Result from the enclosing function.
#define SONDE_TRY(expression)                                                          \
    do {                                                                               \
        if (auto sonde_tried = (expression); !sonde_tried) return sonde_tried.error(); \
    } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define SONDE_JOIN_TOKENS(a, b) a##b
#define SONDE_JOIN(a, b) SONDE_JOIN_TOKENS(a, b)
#define SONDE_ASSIGN_THROUGH(result, target, expression) \
    auto result = (expression);                          \
    if (!result) return result.error();                  \
    target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

/// As SONDE_TRY, and moves the value into `target`, which may be a declaration.
#define SONDE_ASSIGN(target, expression) \
    SONDE_ASSIGN_THROUGH(SONDE_JOIN(sonde_result_, __COUNTER__), target, expression)
