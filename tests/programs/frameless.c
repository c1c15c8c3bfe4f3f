// Calls `inner` through generated x86-64 code that sets up no frame, while the file "hold" exists.
// Build it with frame pointers, so that following them from that code would skip `outer`.
//   frameless plain    the code is CPython's trampoline for perf
//   frameless obscure  it returns through a register, so that its instructions do not show its
//   frame
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

// sub rsp, 8; call rdi; add rsp, 8; and then `ret`, or `pop rcx; jmp rcx`.
static const char plain[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3";
static const char obscure[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\x59\xff\xe1";

KEEP static void inner(void) { spin_while_held("hold"); }

KEEP static void outer(void (*generated)(void (*)(void))) { generated(inner); }

int main(int count, char** words) {
    char* code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (count > 1 && strcmp(words[1], "obscure") == 0) {
        memcpy(code, obscure, sizeof obscure);
    } else {
        memcpy(code, plain, sizeof plain);
    }
    mprotect(code, 4096, PROT_READ | PROT_EXEC);
    outer((void (*)(void (*)(void)))code);
    return 0;
}
