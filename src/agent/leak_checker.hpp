#pragma once

// LeakSanitizer's, which AddressSanitizer includes.
extern "C" [[gnu::weak]] void __lsan_disable();  // NOLINT(readability-identifier-naming)
extern "C" [[gnu::weak]] void __lsan_enable();   // NOLINT(readability-identifier-naming)

namespace sonde::agent {

inline bool has_leak_checker() noexcept { return __lsan_disable != nullptr; }

}  // namespace sonde::agent
