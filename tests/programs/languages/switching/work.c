// The C side of main.go.
#include "_cgo_export.h"

static volatile int counter;

void c_work(void) {
    for (int i = 0; i < 1000000; i++) counter++;
}

void c_calls_back(void) {
    calledBack();
    counter++;
}
