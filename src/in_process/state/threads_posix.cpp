#include <pthread.h>

#include "in_process/state/threads.hpp"

namespace sonde::in_process {
namespace {

// glibc's pthread_once starts afresh in a child that was forked in the middle of it.
constinit pthread_once_t key_once = PTHREAD_ONCE_INIT;
constinit pthread_key_t exit_key{};
constinit bool has_key = false;

void release(void* slot) { release_slot(*static_cast<ThreadSlot*>(slot)); }

}  // namespace

bool release_at_exit(ThreadSlot& slot) noexcept {
    ::pthread_once(&key_once, [] { has_key = ::pthread_key_create(&exit_key, release) == 0; });
    return has_key && ::pthread_setspecific(exit_key, &slot) == 0;
}

}  // namespace sonde::in_process
