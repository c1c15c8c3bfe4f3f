// A JIT compiler that runs one loop under several names, and says so in a file.
// Usage: jit map | dump | rewritten | replaced | shared | silent | markers
// Below first() the code is "one"; below second() it is "two", at the same address; below third()
// it has moved; below fourth(), in a child, it is what the parent left. Each of the four takes
// 30 ms, and goes on while a file such as "hold-first" exists.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "cases.h"

// push rbp; mov rbp, rsp; dec rdi; jnz back; pop rbp; ret
static const char kCode[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
static int file = -1, is_dump, is_in_shared_memory;
static char path[64];
/// Begins a new version of the map, as a JVM does. Null if the map only grows.
static void (*start_again)(void);
static char* memory;

static inline __attribute__((always_inline)) void run(char* code, const char* hold) {
    for (double end = cpu_now() + 0.03; cpu_now() < end || is_held(hold);)
        ((void (*)(long))code)(1000000);
}
KEEP void first(void) { run(memory, "hold-first"); }
KEEP void second(void) { run(memory, "hold-second"); }
KEEP void third(void) { run(memory + 64, "hold-third"); }
KEEP void fourth(void) { run(memory + 64, "hold-fourth"); }

static uint64_t now(void) { return (uint64_t)(wall_now() * 1e9); }
static void put(const void* bytes, size_t size) {
    CHECK(write(file, bytes, size) == (ssize_t)size);
}

static void load(char* code, const char* name) {
    uint64_t at = (uint64_t)code, length = strlen(name) + 1;
    if (!is_dump) {
        if (start_again) start_again();
        dprintf(file, "%lx %zx %s\n", at, sizeof kCode, name);
        return;
    }
    uint64_t lines[] = {2 | 56UL << 32, now(), at, 1, at, 42};
    put(lines, sizeof lines), put("loop.js", 8);
    uint64_t record[] = {(56 + length + sizeof kCode) << 32, now(), 0, at, at, sizeof kCode, 1};
    put(record, sizeof record), put(name, length), put(kCode, sizeof kCode);
}

static void compile(void) {
    memory =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (is_in_shared_memory) {
        int id = shmget(IPC_PRIVATE, 4096, IPC_CREAT | 0700);
        memory = shmat(id, NULL, SHM_EXEC);
        CHECK(shmctl(id, IPC_RMID, NULL) == 0);
    }
    memcpy(memory, kCode, sizeof kCode), memcpy(memory + 64, kCode, sizeof kCode);
    load(memory, "one");
    first();
    load(memory, "two");
    second();
    uint64_t from = (uint64_t)memory;
    uint64_t move[] = {1 | 64UL << 32, now(), 0, from + 64, from, from + 64, sizeof kCode, 1};
    is_dump ? put(move, sizeof move) : load(memory + 64, "two");
    third();
    pid_t child = fork();
    if (child == 0) fourth(), _exit(0);
    expect_success(child);
}

static void create(const char* pattern, int protection) {
    snprintf(path, sizeof path, pattern, getpid());
    file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
    CHECK(file >= 0 &&
          (!protection || mmap(NULL, 4096, protection, MAP_PRIVATE, file, 0) != MAP_FAILED));
    printf("%s\n", path), fflush(stdout);
}

static void map(void) { create("/tmp/perf-%d.map", 0), compile(); }
static void shared(void) { is_in_shared_memory = 1, map(); }

// The file never gets shorter, so only its content shows the change.
static void rewind_map(void) { CHECK(lseek(file, 0, SEEK_SET) == 0); }
static void rewritten(void) { start_again = rewind_map, map(); }

static void replace_map(void) {
    CHECK(unlink(path) == 0 && (file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644)) >= 0);
}
static void replaced(void) { start_again = replace_map, map(); }

static void silent(void) { compile(); }

static void dump(void) {
    is_dump = 1;
    create("jit-%d.dump", PROT_READ | PROT_EXEC);
    uint32_t header[] = {0x4a695444, 1, 40, 62, 0, (uint32_t)getpid(), 0, 0, 0, 0};
    put(header, sizeof header);
    compile();
}

static void markers(void) {
    create("marker-%d.txt", PROT_READ);
    for (int i = 0; i < 3; i++) {
        uint64_t start = now();
        spin(0.02);
        dprintf(file, "%lu %lu step %d of <3>\nnot a marker\n", start, now(), i);
    }
    spin_while_held("hold");
}

int main(int argc, char** argv) {
    CASE(map);
    CASE(dump);
    CASE(rewritten);
    CASE(replaced);
    CASE(shared);
    CASE(silent);
    CASE(markers);
    return 2;
}
