// The functions that the compiler calls implicitly. A sanitizer's versions would check a copied
// stack against its shadow memory. The library does not export these, so only the stub uses them.
#include <cstddef>
#include <cstdint>

namespace {

/// Keeps the compiler from turning a loop back into a call of the function that it is in.
void keep_loop() { asm volatile(""); }

}  // namespace

extern "C" {

void* memcpy(void* into, const void* from, size_t size) {
    auto* next = static_cast<char*>(into);
    const auto* source = static_cast<const char*>(from);
#if defined(__x86_64__)
    asm volatile("rep movsb" : "+D"(next), "+S"(source), "+c"(size) : : "memory");
#else
    constexpr size_t kStride = 32;
    for (; size >= kStride; size -= kStride, next += kStride, source += kStride, keep_loop())
        __builtin_memcpy(next, source, kStride);
    for (; size != 0; size--, keep_loop()) *next++ = *source++;
#endif
    return into;
}

void* memmove(void* into, const void* from, size_t size) {
    if (reinterpret_cast<uintptr_t>(into) - reinterpret_cast<uintptr_t>(from) >= size)
        return memcpy(into, from, size);
    for (; size != 0; size--, keep_loop())
        static_cast<char*>(into)[size - 1] = static_cast<const char*>(from)[size - 1];
    return into;
}

void* memset(void* into, int value, size_t size) {
    for (size_t i = 0; i < size; i++, keep_loop())
        static_cast<char*>(into)[i] = static_cast<char>(value);
    return into;
}

int memcmp(const void* left, const void* right, size_t size) {
    for (size_t i = 0; i < size; i++) {
        int difference =
            static_cast<const uint8_t*>(left)[i] - static_cast<const uint8_t*>(right)[i];
        if (difference != 0) return difference;
    }
    return 0;
}

/// Clang calls it where only equality matters.
int bcmp(const void* left, const void* right, size_t size) { return memcmp(left, right, size); }

void* memchr(const void* start, int value, size_t size) {
    for (const auto* at = static_cast<const char*>(start); size != 0; size--, at++) {
        if (*at == static_cast<char>(value)) return const_cast<char*>(at);
    }
    return nullptr;
}

size_t strnlen(const char* text, size_t most) {
    size_t size = 0;
    for (; size < most && text[size] != '\0'; keep_loop()) size++;
    return size;
}

size_t strlen(const char* text) { return strnlen(text, PTRDIFF_MAX); }
}
