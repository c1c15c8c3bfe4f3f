#pragma once

#include "profile/diff/runs.hpp"

namespace sonde::diff {

/// A growth beyond the noise.
struct Regression {
    enum class Subject : uint8_t { kTotal, kElapsed, kFunction };
    Subject subject = Subject::kTotal;
    /// As a part of the old total, or for kElapsed of the old elapsed time. 0 if nothing has grown.
    double growth = 0;
    std::string function;
};

/// The function with the most new work, if that is more than `least` of the old total.
///
/// Time can also move without any change in the work: to a new name, to the caller that a function
/// was inlined into, or between a placeholder and the code that it stood for. So only functions
/// that both sides have are compared, and each other frame counts as part of its caller. Whatever a
/// function's callers and callees have lost is then deducted from its growth.
std::optional<Regression> find_slower_function(const Runs& runs, bool is_inclusive, double least);

}  // namespace sonde::diff
