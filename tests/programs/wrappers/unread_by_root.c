// Preloaded into Sonde, it ends any process that, as root, inflates a section or reads a file
// whose name ends in ".debug" or ".dwo".
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void forbid(const char* what) {
    fprintf(stderr, "root has read %s\n", what);
    _exit(99);
}

int inflateInit_(void* stream, const char* version, int size) {
    int (*next)(void*, const char*, int) = dlsym(RTLD_NEXT, "inflateInit_");
    if (geteuid() == 0) forbid("a compressed section");
    return next(stream, version, size);
}

ssize_t pread(int descriptor, void* bytes, size_t size, off_t offset) {
    ssize_t (*next)(int, void*, size_t, off_t) = dlsym(RTLD_NEXT, "pread");
    char link[64];
    char path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (geteuid() == 0 && readlink(link, path, sizeof path - 1) > 0) {
        const char* ending = strrchr(path, '.');
        if (ending && (!strcmp(ending, ".debug") || !strcmp(ending, ".dwo"))) forbid(path);
    }
    return next(descriptor, bytes, size, offset);
}
