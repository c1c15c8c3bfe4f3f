#pragma once

#include <string_view>

namespace sonde::profile {

/// The function that a piece of JIT code was compiled from. A runtime compiles a function again as
/// it gets hot, and gives each version a name of its own.
struct JitFunction {
    /// Empty for an anonymous function.
    std::string_view name;
    /// These are empty unless the runtime has said. `position` is "LINE:COLUMN" or "LINE".
    std::string_view file;
    std::string_view position;

    /// Knows the names of V8 and .NET, and leaves all others as they are.
    static JitFunction of(std::string_view code_name);
};

}  // namespace sonde::profile
