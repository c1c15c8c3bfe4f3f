// What the programs for Windows share. Each has several cases, and its first argument picks one.
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

#define KEEP __attribute__((noinline, noclone, no_icf, optimize("no-optimize-sibling-calls")))
#define CHECK(condition)                                        \
    if (!(condition)) {                                         \
        fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
        exit(99);                                               \
    }

// A fixed amount of work, which takes about that long on an idle CPU. It reads no clock, so a busy
// machine gives the profiler no less CPU time to sample.
static inline __attribute__((always_inline)) void spin(int milliseconds) {
    unsigned long long state = 1;
    for (long long i = 0; i < milliseconds * 1000000LL; i++) {
        state = state * 6364136223846793005 + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

// A test keeps the file in existence until the program has enough samples.
static inline int is_held(void) { return GetFileAttributesA("hold") != INVALID_FILE_ATTRIBUTES; }

static inline HANDLE start_thread(LPTHREAD_START_ROUTINE body, void* argument) {
    return CreateThread(NULL, 0, body, argument, 0, NULL);
}

static inline void name_thread(const wchar_t* name) {
    HRESULT(WINAPI * describe)(HANDLE, const wchar_t*) =
        (void*)GetProcAddress(GetModuleHandleW(L"kernelbase.dll"), "SetThreadDescription");
    describe(GetCurrentThread(), name);
}

static inline HANDLE start_process(const char* line) {
    STARTUPINFOA startup = {sizeof startup};
    PROCESS_INFORMATION made;
    CHECK(CreateProcessA(NULL, _strdup(line), NULL, NULL, FALSE, 0, NULL, NULL, &startup, &made));
    return made.hProcess;
}

static inline void say_ready(void) {
    printf("%lu\n", GetCurrentProcessId());
    fflush(stdout);
}

KEEP void from_alpha(void) { spin(10); }
KEEP void from_omega(void) { spin(10); }

// Loads the two plugins in turn, which take the same address. It goes on while it is held.
KEEP DWORD WINAPI churn(void* rounds) {
    for (size_t i = 0; i < (size_t)rounds || is_held(); i++) {
        HMODULE plugin = LoadLibraryA(i % 2 ? "alpha.dll" : "omega.dll");
        CHECK(plugin);
        void (*run)(void (*)(void)) = (void*)GetProcAddress(plugin, "run");
        run(i % 2 ? from_alpha : from_omega);
        FreeLibrary(plugin);
    }
    return 0;
}
