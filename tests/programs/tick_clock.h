// With `-include`, this has a program measure its CPU time in the kernel's ticks that find it
// running. The signal engine samples only on those, so the program's length then fixes its count of
// samples, however busy the machine is. See spin_through_ticks() in sampled.h.
#include <time.h>

// Linux's number for the calling thread's user time.
#undef CLOCK_THREAD_CPUTIME_ID
#define CLOCK_THREAD_CPUTIME_ID (-3)
