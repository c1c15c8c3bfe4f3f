#pragma once

#include <memory>

#include "journal/events.hpp"

namespace sonde::tracking {

/// A function of an interpreted language.
struct Script {
    /// The tracker gives it its id.
    journal::ScriptEvent description;
    /// The last segment that declared it; 0 if no sample has touched it.
    uint64_t declared_in = 0;
};

/// Native code at `address`, or else a line of `script`.
struct MixedFrame {
    Address address = 0;
    std::shared_ptr<Script> script;
    uint32_t line = 0;
    /// The line is that of an earlier moment in the same call.
    bool is_approximate = false;
};

}  // namespace sonde::tracking
