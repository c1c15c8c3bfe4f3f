// Throws through a destructor and catches, again and again. No function here calls itself.
#include "spin.h"

struct Guard {
    ~Guard() { asm volatile(""); }
};

[[gnu::noipa]] void thrower(int value) {
    Guard guard;
    throw value;
}

[[gnu::noipa]] int catcher(int value) {
    try {
        thrower(value);
    } catch (int caught) {
        return caught;
    }
    return 0;
}

int main() {
    do {
        for (int i = 0; i < 50000; i++) catcher(i);
    } while (is_held("hold"));
}
