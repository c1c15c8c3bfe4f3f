// Stops its parent, the recorder, and changes its mappings more often than the recorder's ring can
// hold. It runs `unseen` before it lets the recorder go on, and `after` while the file "hold"
// exists.
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

#include "spin.h"

KEEP static void flood(void) {
    // Each CPU has a ring of its own.
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    void* page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 10000; i++)
        mprotect(page, 4096, PROT_READ | PROT_EXEC | (i % 2 == 0 ? PROT_WRITE : 0));
}

KEEP static void before(void) { spin_while_held("hold-before"); }
KEEP static void unseen(void) { spin(0.01); }
KEEP static void after(void) { spin_while_held("hold"); }

int main(void) {
    before();
    kill(getppid(), SIGSTOP);
    flood();
    unseen();
    kill(getppid(), SIGCONT);
    after();
    return 0;
}
