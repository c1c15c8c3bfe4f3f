// For programs that wait until another thread or process sleeps, or has stopped.
#include <stdio.h>

// The letter that /proc gives for a thread's state, or 0 if there is no such thread.
static inline char state_of(int tid) {
    char path[32], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", tid);
    FILE* file = fopen(path, "r");
    if (file == NULL) return 0;
    if (fscanf(file, "%*[^)]) %c", &state) != 1) state = 0;
    fclose(file);
    return state;
}
