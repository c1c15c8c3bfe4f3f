// The shared libraries do not link libm. Boost's hash tables round their capacity up with ceilf,
// which is a call where the compiler optimizes for size.
#include <cstdint>

// The compiler knows the name, and so ignores -fvisibility for it.
__asm__(".hidden ceilf");

extern "C" float ceilf(float value) noexcept {
    // From here on, every float is a whole number.
    constexpr float kWholeFrom = 1 << 23;
    if (!(value > -kWholeFrom && value < kWholeFrom)) return value;
    auto whole = static_cast<float>(static_cast<int32_t>(value));
    return whole < value ? whole + 1 : whole;
}
