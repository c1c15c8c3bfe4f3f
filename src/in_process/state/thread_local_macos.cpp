// dyld allocates thread-local variables with malloc, so Sonde maps its own storage for them.
#include <pthread.h>

#include <cstring>

#include "in_process/state/process.hpp"
#include "in_process/state/thread_local.hpp"

extern char patterns_end asm("section$end$__DATA$__sonde_tls");

namespace sonde::in_process {
namespace {

/// 0 is never a key that a program gets.
constinit std::atomic<pthread_key_t> variables_key = 0;

size_t size_of_variables() noexcept { return static_cast<size_t>(&patterns_end - &patterns_start); }

[[gnu::noinline]] char* make_variables() noexcept {
    HostStateGuard host_state;
    pthread_key_t key = 0;
    auto discard = [](void* block) { unmap(block, size_of_variables()); };
    if (pthread_key_t none = 0; variables_key == 0 && ::pthread_key_create(&key, discard) == 0 &&
                                !variables_key.compare_exchange_strong(none, key))
        ::pthread_key_delete(key);
    void* block = variables_key != 0 ? map_zeros(size_of_variables()) : nullptr;
    // With no memory left, threads have to share.
    if (block == nullptr) return &patterns_start;
    std::memcpy(block, &patterns_start, size_of_variables());
    ::pthread_setspecific(variables_key, block);
    return static_cast<char*>(block);
}

}  // namespace

char* own_variables() noexcept {
    pthread_key_t key = variables_key.load(std::memory_order_relaxed);
    void* block = key != 0 ? ::pthread_getspecific(key) : nullptr;
    return block != nullptr ? static_cast<char*>(block) : make_variables();
}

}  // namespace sonde::in_process
