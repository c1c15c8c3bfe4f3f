// Built several times with -DNAME=x. Only the block of leak() outlives it.
#include <stdlib.h>

#include "../spin.h"

static void* table;

KEEP __attribute__((constructor)) void set_up(void) { table = malloc(4444); }
KEEP __attribute__((destructor)) void tear_down(void) { free(table); }

KEEP void* NAME(size_t size) { return malloc(size); }
KEEP void* leak(size_t size) { return NAME(size); }
