#pragma once

#include "lib/stub/libc.hpp"

/// Tells the recorder which code is loaded, before that code runs.
namespace sonde::stub {

/// Reports what has been loaded and unloaded since the last call. It takes the loader's lock.
void report_libraries() noexcept;
/// Whether the last report was lost for lack of buffer space. Signal-safe.
bool has_unreported_code() noexcept;

/// What the program was like when it started.
struct Layout {
    /// False for a Go program without cgo, whose threads have no state of libc's.
    bool links_libc = false;
    bool is_go = false;
    /// The bytes of all thread-local variables.
    uint64_t thread_storage = 0;
    /// The path that the stub was loaded from.
    const char* stub = "";
};
extern constinit Layout layout;
void examine_layout() noexcept;

}  // namespace sonde::stub
