#pragma once

// The functions of LeakSanitizer, which AddressSanitizer includes.
#if defined(__APPLE__)
// Apple's linker rejects a weak reference to a symbol that no library defines.
constexpr void (*__lsan_disable)() = nullptr;
constexpr void (*__lsan_enable)() = nullptr;
#else
extern "C" [[gnu::weak]] void __lsan_disable();  // NOLINT(readability-identifier-naming)
extern "C" [[gnu::weak]] void __lsan_enable();   // NOLINT(readability-identifier-naming)
#endif

namespace sonde::lib {

inline bool has_leak_checker() noexcept { return __lsan_disable != nullptr; }

}  // namespace sonde::lib
