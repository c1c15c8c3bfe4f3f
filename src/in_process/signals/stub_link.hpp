#pragma once

#include <string_view>

#include "base/units.hpp"

namespace sonde::in_process {

/// Lets a libsonde that the program links forward the program's calls to the stub that `sonde
/// record` has preloaded. The two may be of different releases, so members may only be appended.
struct StubLink {
    /// `reader` is signal-safe. It writes the calling thread's packed labels to `buffer`, which has
    /// the size of ThreadLabels::Packed, and returns their size.
    void (*read_labels_with)(size_t (*reader)(char* buffer) noexcept);
    void (*mark)(std::string_view name, std::string_view text, Nanoseconds start, Nanoseconds end);
    /// False if the recording does not follow the program's pauses.
    bool (*set_paused)(bool is_paused);

    /// The calls of sonde.h for pools. Each is null unless the stub samples the heap.
    struct Pools {
        void (*allocated)(const void* block, size_t size, const void* caller);
        void (*freed)(const void* block);
        void (*freed_range)(const void* start, size_t size);
        void (*begin_ignoring)();
        void (*end_ignoring)();
    };
    const Pools* pools;
};

}  // namespace sonde::in_process

#if defined(__linux__)
extern "C"
    [[gnu::weak, gnu::visibility("default")]] const sonde::in_process::StubLink sonde_stub_link;
#endif

namespace sonde::in_process {

/// Null where there is no stub.
inline const StubLink* stub_link() noexcept {
#if defined(__linux__)
    return &sonde_stub_link;
#else
    return nullptr;
#endif
}

}  // namespace sonde::in_process
