// Works for long enough to be sampled, and then runs its arguments.
#include <unistd.h>

#include "../spin.h"

int main(int argc, char** argv) {
    spin(0.1);
    if (argc > 1) execv(argv[1], argv + 1);
    return 127;
}
