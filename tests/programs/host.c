// Follows a script given as arguments:
//   load FILE, unload     a plugin; prints where it was loaded
//   first, second         run the plugin below a function of that name, for 30 ms and then while
//                         the file "hold-first" or "hold-second" exists
//   do COMMAND            a shell command
//   stop, continue        the parent, which is the recorder; stop returns once it has stopped
//   flood                 more mappings than any ring holds
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"
#include "task_state.h"

static void (*run)(double, void (*)(double));

KEEP void callback(double seconds) { spin(seconds); }

static inline __attribute__((always_inline)) void run_while_held(const char* file) {
    run(0.03, callback);
    while (is_held(file)) run(0.01, callback);
}
KEEP void first(void) { run_while_held("hold-first"); }
KEEP void second(void) { run_while_held("hold-second"); }

static void stop_parent(void) {
    kill(getppid(), SIGSTOP);
    while (state_of(getppid()) != 'T') usleep(1000);
}

static void flood(void) {
    for (int i = 0; i < 20000; i++)
        munmap(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

int main(int argc, char** argv) {
    void* plugin = NULL;
    for (int i = 1; i < argc; i++) {
        const char* word = argv[i];
        if (!strcmp(word, "load")) {
            plugin = dlopen(argv[++i], RTLD_NOW);
            if (!plugin) return 1;
            *(void**)&run = dlsym(plugin, "run");
            printf("%p\n", *(void**)&run);
        }
        if (!strcmp(word, "unload")) dlclose(plugin);
        if (!strcmp(word, "first")) first();
        if (!strcmp(word, "second")) second();
        if (!strcmp(word, "do") && system(argv[++i]) != 0) return 1;
        if (!strcmp(word, "stop")) stop_parent();
        if (!strcmp(word, "continue")) kill(getppid(), SIGCONT);
        if (!strcmp(word, "flood")) flood();
    }
    return 0;
}
