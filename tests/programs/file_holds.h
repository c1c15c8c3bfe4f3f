// For programs that wait until a journal has a function's name. It needs _GNU_SOURCE.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static inline int file_holds(const char* path, const char* text) {
    static char content[1 << 20];
    int file = open(path, O_RDONLY);
    ssize_t size = read(file, content, sizeof content);
    close(file);
    return size > 0 && memmem(content, (size_t)size, text, strlen(text));
}
