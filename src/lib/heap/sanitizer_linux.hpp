#pragma once

// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void __sanitizer_get_allocated_size();

namespace sonde::allocation {

/// Whether the program has one of the sanitizers that bring their own allocator.
inline bool has_sanitizer() noexcept { return __sanitizer_get_allocated_size != nullptr; }

}  // namespace sonde::allocation
