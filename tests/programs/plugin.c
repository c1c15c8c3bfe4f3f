// Built several times with -DNAME=x, so that different functions lie at the same addresses.
#include "spin.h"

KEEP void NAME(double seconds, void (*callback)(double)) {
    spin(seconds / 2);
    callback(seconds / 2);
}

KEEP void run(double seconds, void (*callback)(double)) { NAME(seconds, callback); }
