// Has a function in a section of its own, which the linker can put into a second segment of code.
#include "spin.h"

KEEP __attribute__((section(".far"))) static void far(void) { spin_while_held("hold"); }

KEEP static void near(void) { far(); }

int main(void) {
    near();
    return 0;
}
