// Needs no library, so that it links for any system. Its exported functions have inlined calls.
#ifdef _WIN32
#define EXPORT __declspec(dllexport) __attribute__((noinline))
#else
#define EXPORT __attribute__((noinline))
#endif

volatile int sink;

namespace shapes {

__attribute__((always_inline)) inline void store(int value) { sink = value; }

__attribute__((always_inline)) inline void store_twice(int value) {
    store(value + 1);
    store(value * 3);
}

__attribute__((noinline)) static int hidden(int value) {
    store(value);
    return sink;
}

EXPORT int area(int side) {
    store_twice(side);
    return hidden(side) * side + 1;
}

EXPORT int area(int width, int height) {
    int sum = area(width);
    store_twice(height);
    return sum + area(height);
}

}  // namespace shapes
