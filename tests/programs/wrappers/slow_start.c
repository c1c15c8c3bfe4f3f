// Preloaded, it delays a program after its libraries are mapped, as a cold disk does.
#include "../spin.h"

__attribute__((constructor)) KEEP void start_slowly(void) { spin(0.3); }
