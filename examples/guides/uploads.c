// Takes a million uploads, of which some are damaged. docs/guide-leak.md finds its leak.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kSize = 4096, kKept = 10000 };
static char* recent[kKept];

__attribute__((noinline)) static char* receive(int id) {
    char* body = malloc(kSize);
    if (body != NULL) memset(body, id % 251, kSize);
    return body;
}

__attribute__((noinline)) static void remember(int id, const char* body) {
    free(recent[id % kKept]);
    recent[id % kKept] = malloc(kSize);
    if (recent[id % kKept] != NULL) memcpy(recent[id % kKept], body, kSize);
}

static int handle(int id) {
    char* body = receive(id);
    if (body == NULL || (unsigned char)body[0] < 3) return 0;
    remember(id, body);
    free(body);
    return 1;
}

int main(void) {
    int taken = 0;
    for (int id = 0; id < 1000000; id++) taken += handle(id);
    for (int i = 0; i < kKept; i++) free(recent[i]);
    printf("%d taken\n", taken);
}
