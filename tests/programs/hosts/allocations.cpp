// Allocates known amounts, each in a function of its own. Usage: allocations CASE
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <new>
#include <thread>
#include <vector>

#include "../cases.h"
#include "../sampled.h"

// The largest.
constexpr size_t kPage = 65536;

constexpr size_t kMiB = 1 << 20;
constexpr std::align_val_t kAligned{256};
static void* volatile escape;

// Three blocks of 1,024 bytes, of which one is freed.
#define FORMS(X)                                                                                \
    X(by_malloc, malloc(1024), free(p))                                                         \
    X(by_calloc, calloc(4, 256), free(p))                                                       \
    X(by_realloc, realloc(null, 1024), free(realloc(p, zero)))                                  \
    X(by_reallocarray, reallocarray(null, 4, 256), free(p))                                     \
    X(by_memalign, memalign(256, 1024), free(p))                                                \
    X(by_aligned_alloc, aligned_alloc(256, 1024), free(p))                                      \
    X(by_posix_memalign, posix_memalign(&p, 256, 1024) ? nullptr : p, free(p))                  \
    X(by_valloc, valloc(1024), free(p))                                                         \
    X(by_strdup, strdup(text), free(p))                                                         \
    X(by_strndup, strndup(text, 5000), free(p))                                                 \
    X(by_new, operator new(1024), operator delete(p))                                           \
    X(by_new_sized, operator new(1024), operator delete(p, 1024))                               \
    X(by_new_array, operator new[](1024), operator delete[](p))                                 \
    X(by_new_array_sized, operator new[](1024), operator delete[](p, 1024))                     \
    X(by_nothrow, operator new(1024, std::nothrow), operator delete(p, std::nothrow))           \
    X(by_nothrow_array, operator new[](1024, std::nothrow), operator delete[](p, std::nothrow)) \
    X(by_aligned, operator new(1024, kAligned), operator delete(p, kAligned))                   \
    X(by_aligned_sized, operator new(1024, kAligned), operator delete(p, 1024, kAligned))       \
    X(by_aligned_array, operator new[](1024, kAligned), operator delete[](p, kAligned))         \
    X(by_aligned_array_sized, operator new[](1024, kAligned),                                   \
                              operator delete[](p, 1024, kAligned))                             \
    X(by_both, operator new(1024, kAligned, std::nothrow),                                      \
               operator delete(p, kAligned, std::nothrow))                                      \
    X(by_both_array, operator new[](1024, kAligned, std::nothrow),                              \
                     operator delete[](p, kAligned, std::nothrow))

static void* volatile null;
static volatile size_t zero;
static volatile size_t too_much = SIZE_MAX / 2;
static char text[1024];

extern "C" {

#define DEFINE(name, allocate, release) \
    KEEP void name() {                  \
        void* p = nullptr;              \
        for (int i = 0; i < 3; i++) {   \
            escape = p = (allocate);    \
            CHECK(p != nullptr);        \
        }                               \
        release;                        \
    }
FORMS(DEFINE)

KEEP void forms() {
    memset(text, 'a', sizeof text - 1);
#define CALL(name, ...) name();
    FORMS(CALL)
}

KEEP void* first_size() { return malloc(1000); }
KEEP void* moves(void* block) { return realloc(block, kMiB); }
KEEP void* shrinks(void* block) { return realloc(block, 500); }
KEEP void fails(void* block) {
    errno = 0;
    CHECK(realloc(block, too_much) == nullptr && errno == ENOMEM);
    CHECK(reallocarray(block, too_much, 4) == nullptr && calloc(too_much, 4) == nullptr);
    CHECK((escape = malloc(too_much)) == nullptr);
    CHECK(operator new(too_much, std::nothrow) == nullptr);
}
KEEP bool throws() try {
    return escape = operator new(too_much), false;
} catch (const std::bad_alloc&) {
    return true;
}

KEEP void reallocates() {
    void* blocks[] = {first_size(), first_size(), first_size()};
    CHECK((escape = moves(blocks[0])) != blocks[0]);
    escape = shrinks(blocks[1]);
    fails(blocks[2]);
    CHECK(throws());
}

// 200 MiB in tiny blocks and 200 MiB in huge ones.
KEEP void* one_site(size_t size) { return malloc(size); }
KEEP void mixes_sizes() {
    for (int round = 0; round < 50; round++) {
        for (size_t i = 0; i < 4 * kMiB / 32; i++) free(one_site(32));
        free(one_site(4 * kMiB));
    }
}

// Each thread frees the blocks of others, and 64 are left.
KEEP void trades(std::atomic<void*>* shelf, unsigned step) {
    for (unsigned i = 0; i < 20000; i++) free(shelf[i * step % 64].exchange(malloc(100)));
}
KEEP void frees_elsewhere() {
    static std::atomic<void*> shelf[64];
    std::vector<std::thread> threads;
    for (unsigned step : {1, 3, 5, 7}) threads.emplace_back(trades, shelf, step);
    for (std::thread& thread : threads) thread.join();
}

KEEP void in_fiber() { escape = malloc(5000); }
// 4 KiB, above a page that faults.
KEEP void uses_fiber() {
    auto* memory = static_cast<char*>(
        mmap(nullptr, kPage + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    CHECK(mprotect(memory, kPage, PROT_NONE) == 0);
    static ucontext_t here, fiber;
    getcontext(&fiber);
    fiber.uc_stack = {memory + kPage, 0, 4096};
    fiber.uc_link = &here;
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&here, &fiber);
}

KEEP void descend(int depth) { depth > 1 ? descend(depth - 1) : void(escape = malloc(7000)); }
KEEP void goes_deep() { descend(2000); }

KEEP void* in_parent() { return malloc(1111); }
KEEP void in_child() { escape = malloc(2222); }
KEEP void forks() {
    void* inherited = in_parent();
    pid_t child = fork();
    if (child == 0) free(inherited), in_child(), exit(0);
    expect_success(child);
}

KEEP void unloads() {
    for (const char* path : {"./alpha.so", "./omega.so"}) {
        void* plugin = dlopen(path, RTLD_NOW);
        CHECK(plugin);
        escape = reinterpret_cast<void* (*)(size_t)>(dlsym(plugin, "leak"))(3333);
        CHECK(dlclose(plugin) == 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    }
}

KEEP void* early() { return malloc(10 * kMiB); }
KEEP void* briefly() { return malloc(30 * kMiB); }
KEEP void* late() { return malloc(20 * kMiB); }
KEEP void peaks() {
    escape = early();
    usleep(100000);
    void* block = briefly();
    usleep(100000);
    free(block);
    usleep(100000);
    escape = late();
    usleep(100000);
}

KEEP char* map(size_t size, int protection) {
    return static_cast<char*>(mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}
KEEP void unmaps_all() { munmap(map(kMiB, PROT_READ), kMiB); }
KEEP void unmaps_middle() { munmap(map(8 * kMiB, PROT_READ) + kMiB, 2 * kMiB); }
KEEP void remaps() { escape = mremap(map(kMiB, PROT_READ), kMiB, 3 * kMiB, MREMAP_MAYMOVE); }
KEEP void reserves() { escape = map(64 * kMiB, PROT_NONE); }
KEEP void maps() { unmaps_all(), unmaps_middle(), remaps(), reserves(), escape = briefly(); }

KEEP void maps_much() { memset(map(200 * kMiB, PROT_READ | PROT_WRITE), 1, 200 * kMiB); }

KEEP void steady() { escape = malloc(3 * kMiB); }
KEEP void grows() { escape = malloc(kMiB); }
// Leaks a MiB for each line of input, and answers it.
KEEP void serves() {
    steady();
    for (char byte; read(0, &byte, 1) == 1;) {
        grows();
        CHECK(write(1, "\n", 1) == 1);
    }
}

KEEP void computes() {
    run_phase();
    for (int i = 0; i < 10; i++) grows();
}

KEEP void keeps_errno() {
    errno = 12345;
    for (int i = 0; i < 20000; i++) free(one_site(10));
    CHECK(*static_cast<volatile int*>(&errno) == 12345);
}
}

int main(int argc, char** argv) {
    CASE(forms);
    CASE(reallocates);
    CASE(mixes_sizes);
    CASE(frees_elsewhere);
    CASE(uses_fiber);
    CASE(goes_deep);
    CASE(forks);
    CASE(unloads);
    CASE(peaks);
    CASE(maps);
    CASE(maps_much);
    CASE(serves);
    CASE(computes);
    CASE(keeps_errno);
    return 2;
}
