#pragma once

#include <memory>

#include "base/error.hpp"

namespace sonde::cli {

/// A regular expression in Perl's syntax, which matches anywhere in a text.
class Pattern {
public:
    static constexpr size_t kMaxSize = 4 * kKiB;
    static Result<Pattern> compile(const std::string& source);

    /// Fails if it would take too long.
    Result<bool> is_in(std::string_view text) const;

private:
    struct Compiled;
    std::shared_ptr<const Compiled> compiled_;
};

}  // namespace sonde::cli
