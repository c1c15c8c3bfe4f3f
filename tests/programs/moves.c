// Moves or copies its own code, and then runs that while the file "hold" exists.
//   moves away   `first` is moved to a new address
//   moves over   `first` is moved over `second`
//   moves copy   `first` is replaced with a copy in new anonymous memory
//   moves remap  a copy of `first` is moved over it, as programs do to get huge pages
//   moves beside a copy of `first` runs at another address
//   moves turns  copies of `first` and then of `second` run at one other address
// With a second argument, it also goes on until a preloaded libsonde has that many samples.
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>

#include "spin.h"
// This must come after spin.h.
#include "sampled.h"

enum { kPage = 4096 };

// Each has a page to itself, and runs at any address.
#define COUNTER(name, code)                                                        \
    void name(long rounds);                                                        \
    __asm__(".pushsection .text\n.balign 4096\n.type " #name ", @function\n" #name \
            ":\n.cfi_startproc\n" code "\n.cfi_endproc\n.size " #name ", .-" #name \
            "\n.balign 4096\n.popsection")
COUNTER(first, "mov $0x1234567, %eax; mov $1, %ecx; 1: dec %rdi; jnz 1b; ret");
COUNTER(second, "mov $0x7654321, %eax; mov $2, %ecx; 1: sub $1, %rdi; jnz 1b; ret");

static void* new_page(void* place) {
    return mmap(place, kPage, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | (place != NULL ? MAP_FIXED : 0), -1, 0);
}

static void* move(void* from, void* to) {
    return mremap(from, kPage, kPage, MREMAP_MAYMOVE | MREMAP_FIXED, to);
}

KEEP static void runs(void (*code)(long), unsigned long long samples) {
    while (is_held("hold") || (samples != 0 && library_stats().samples < samples)) code(10000000);
}

KEEP static void runs_before(void (*code)(long)) {
    while (is_held("hold") && !is_held("turn")) code(10000000);
}

int main(int count, char** words) {
    const char* way = count > 1 ? words[1] : "";
    void* code = first;
    void* copy = memcpy(new_page(NULL), code, kPage);
    if (strcmp(way, "away") == 0) code = move(code, copy);
    if (strcmp(way, "over") == 0) code = move(code, second);
    if (strcmp(way, "copy") == 0) {
        mprotect(memcpy(new_page(code), copy, kPage), kPage, PROT_READ | PROT_EXEC);
    }
    if (strcmp(way, "remap") == 0) {
        mprotect(copy, kPage, PROT_READ | PROT_EXEC);
        move(copy, code);
    }
    if (strcmp(way, "beside") == 0 || strcmp(way, "turns") == 0) {
        mprotect(copy, kPage, PROT_READ | PROT_WRITE | PROT_EXEC);
        code = copy;
    }
    if (strcmp(way, "turns") == 0) {
        runs_before(code);
        memcpy(code, second, kPage);
    }
    runs(code, count > 2 ? strtoull(words[2], NULL, 10) : 0);
    return 0;
}
