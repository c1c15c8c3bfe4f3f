// With LD_BIND_NOT=1, nearly all of its time goes to the loader's lazy binding.
#define _GNU_SOURCE
#include <stdlib.h>

#include "cases.h"

KEEP void calls(void) {
    for (int i = 0; i < 1000; i++) CHECK(abs(-i) == i);
}

int main(void) {
    for (double end = cpu_now() + 0.15; cpu_now() < end;) calls();
}
