// A program that has libpython. Without arguments, it never starts Python.
#include <Python.h>

#include "../spin.h"

KEEP void run_script(int argc, char** argv) {
    if (Py_BytesMain(argc, argv) != 0) exit(1);
}

KEEP void work_alone(void) {
    do spin(0.01);
    while (is_held("hold"));
}

int main(int argc, char** argv) {
    argc > 1 ? run_script(argc, argv) : work_alone();
    return 0;
}
