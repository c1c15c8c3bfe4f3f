#pragma once

#include "profile/profile.hpp"

namespace sonde::formats::html {

/// Whose code a function is. viewer/data/data.js has the same numbers.
enum class Origin : uint8_t {
    kOwn,
    /// Of the system, of a language's library, or of a package that was installed.
    kForeign,
    /// It is no code, but says why a stack is not whole. No transform may hide it.
    kCut,
    /// It only holds the place of code, as "[unknown]" and "[GC]" do.
    kPlaceholder,
};

/// Goes by the paths of the function's library and source file, or without a file by its name.
Origin origin_of(const profile::Profile& profile, Index function, std::string_view short_name);

}  // namespace sonde::formats::html
