// Writes a marker file. In its argument, each @ stands for the present time on the monotonic clock.
// It ends once the recorder has opened the file, and has deleted it for --unlink-aux-files.
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

int main(int count, char** arguments) {
    char name[40];
    sprintf(name, "marker-%d.txt", getpid());
    FILE* file = fopen(name, "w+");
    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    for (const char* letter = arguments[count - 1]; *letter != 0; letter++) {
        if (*letter == '@') {
            fprintf(file, "%lld", now.tv_sec * 1000000000LL + now.tv_nsec);
        } else {
            fputc(*letter, file);
        }
    }
    if (fclose(file) != 0) return 1;
    while (access(name, F_OK) == 0) usleep(1000);
    return 0;
}
