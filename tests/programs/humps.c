// Its heap has two humps, of 8 and then 4 MiB, above 1 MiB that it keeps. The second goes in two
// halves. After each step it
// creates the file `step`, and waits until a test has removed that.
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone, no_icf))

enum { kMiB = 1 << 20 };
void* volatile blocks[16];

KEEP void kept(void) { blocks[0] = malloc(kMiB); }
KEEP void tall(void) { blocks[1] = malloc(8 * kMiB); }
KEEP void low(void) {
    for (volatile int i = 2; i < 4; i++) blocks[i] = malloc(2 * kMiB);
}

static void end_step(void) {
    close(open("step", O_CREAT | O_WRONLY, 0666));
    while (access("step", F_OK) == 0) usleep(1000);
}

int main(void) {
    kept();
    end_step();
    tall();
    end_step();
    free(blocks[1]);
    end_step();
    low();
    end_step();
    free(blocks[2]);
    end_step();
    free(blocks[3]);
    end_step();
    return 0;
}
