#pragma once

#include <pthread.h>

namespace sonde::agent {

/// For the preloaded library, whose own pthread_create is meant for the host's threads. A sanitizer
/// must see both ends of a thread or neither, so `join` comes from the same place.
void create_threads_with(decltype(&pthread_create) create, decltype(&pthread_join) join) noexcept;

/// What the library's threads are started and joined with.
extern constinit decltype(&pthread_create) create_thread;
extern constinit decltype(&pthread_join) join_thread;

void name_own_thread(const char* name) noexcept;

}  // namespace sonde::agent
