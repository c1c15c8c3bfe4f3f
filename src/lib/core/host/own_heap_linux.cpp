// The shared libraries' own heap. The linker sends their calls of malloc and new here.
//
// The host's allocator may not be thread-safe, may be locked by the very thread that waits for us,
// and with glibc reserves 64 MiB for each thread that calls it. The worker allocates little and
// seldom, so free lists under one lock are enough.
#include <pthread.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>
#include <utility>

#include "in_process/state/process.hpp"

namespace {

using sonde::kKiB;

struct alignas(16) Block {
    /// The block's size, including this header.
    size_t size;
    Block* next_free;
};

/// Larger blocks are mapped one by one, and so go back to the system.
constexpr size_t kLargestKept = 32 * kKiB;
constexpr size_t kSlabSize = 8 * kLargestKept;

struct Heap {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    /// Free lists, indexed by the logarithm of the block size.
    std::array<Block*, std::bit_width(kLargestKept) + 1> free{};
    char* slab = nullptr;
    size_t slab_left = 0;
};
constinit Heap heap;

Block* take_small(size_t size) {
    ::pthread_mutex_lock(&heap.mutex);
    Block*& first = heap.free[std::bit_width(size)];
    Block* block = first;
    if (block != nullptr) {
        first = block->next_free;
    } else {
        if (heap.slab_left < size) {
            heap.slab = static_cast<char*>(sonde::in_process::map_zeros(kSlabSize));
            heap.slab_left = heap.slab != nullptr ? kSlabSize : 0;
        }
        if (heap.slab != nullptr)
            block = reinterpret_cast<Block*>(heap.slab + (heap.slab_left -= size));
    }
    ::pthread_mutex_unlock(&heap.mutex);
    return block;
}

/// A forked child resets the heap, since another thread may have been changing the lists. Blocks
/// that are in use stay valid.
[[gnu::constructor(101)]] void start_afresh_in_children() {
    ::pthread_atfork(nullptr, nullptr, [] { heap = Heap(); });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the linker asks for these names.
extern "C" {

void* __wrap_malloc(size_t wanted) {
    if (wanted > PTRDIFF_MAX) return nullptr;
    size_t size = wanted + sizeof(Block);
    if (size <= kLargestKept) size = std::bit_ceil(size);
    auto* block = size <= kLargestKept ? take_small(size)
                                       : static_cast<Block*>(sonde::in_process::map_zeros(size));
    if (block == nullptr) return nullptr;
    block->size = size;
    return block + 1;
}

void __wrap_free(void* memory) {
    if (memory == nullptr) return;
    Block* block = static_cast<Block*>(memory) - 1;
    if (block->size > kLargestKept) {
        sonde::in_process::unmap(block, block->size);
        return;
    }
    ::pthread_mutex_lock(&heap.mutex);
    block->next_free = std::exchange(heap.free[std::bit_width(block->size)], block);
    ::pthread_mutex_unlock(&heap.mutex);
}

void* __wrap_realloc(void* memory, size_t wanted) {
    void* moved = __wrap_malloc(wanted);
    if (moved == nullptr || memory == nullptr) return moved;
    std::memcpy(moved, memory,
                std::min(wanted, (static_cast<Block*>(memory) - 1)->size - sizeof(Block)));
    __wrap_free(memory);
    return moved;
}

void* __wrap__Znwm(size_t size) {
    void* memory = __wrap_malloc(size);
    if (memory == nullptr) throw std::bad_alloc();
    return memory;
}
void* __wrap__Znam(size_t size) { return __wrap__Znwm(size); }
void* __wrap__ZnwmRKSt9nothrow_t(size_t size, const std::nothrow_t& /*tag*/) {
    return __wrap_malloc(size);
}
void __wrap__ZdlPv(void* memory) { __wrap_free(memory); }
void __wrap__ZdaPv(void* memory) { __wrap_free(memory); }
void __wrap__ZdlPvm(void* memory, size_t /*size*/) { __wrap_free(memory); }
void __wrap__ZdaPvm(void* memory, size_t /*size*/) { __wrap_free(memory); }
void __wrap__ZdlPvRKSt9nothrow_t(void* memory, const std::nothrow_t& /*tag*/) {
    __wrap_free(memory);
}
// libstdc++'s memory resources bring these into the link, but nothing of ours uses them.
void* __wrap__ZnwmSt11align_val_t(size_t /*size*/, std::align_val_t /*alignment*/) {
    throw std::bad_alloc();
}
void __wrap__ZdlPvmSt11align_val_t(void* /*memory*/, size_t /*size*/, std::align_val_t /*unused*/) {
}
}
// NOLINTEND(readability-identifier-naming)
