// Preloaded into Sonde, it kills that just after its Nth request that changes a traced thread.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

long ptrace(enum __ptrace_request request, ...) {
    static int count;
    va_list rest;
    va_start(rest, request);
    pid_t tid = va_arg(rest, pid_t);
    void* address = va_arg(rest, void*);
    void* data = va_arg(rest, void*);
    va_end(rest);
    long (*real)(enum __ptrace_request, ...) = dlsym(RTLD_NEXT, "ptrace");
    long result = real(request, tid, address, data);
    int is_change = request == PTRACE_SETREGS || request == PTRACE_SYSCALL ||
                    request == PTRACE_CONT || request == PTRACE_DETACH ||
                    request == PTRACE_INTERRUPT;
    if (is_change && ++count == atoi(getenv("DIE_AT"))) kill(getpid(), SIGKILL);
    return result;
}
