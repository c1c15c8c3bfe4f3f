#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace sonde::lib {

/// Has the library's threads bypass the interposer of pthread_create, which is meant for the
/// host's.
void create_threads_with(decltype(&pthread_create) create, decltype(&pthread_join) join) noexcept;

/// What the library's threads are started and joined with.
extern constinit decltype(&pthread_create) create_thread;
extern constinit decltype(&pthread_join) join_thread;

/// By role, an address near the top of the thread's stack; 0 where there is no thread.
inline constinit std::array<std::atomic<uintptr_t>, 3> first_frames{};

/// For a thread that has exited. Returns once the kernel no longer counts it.
void await_end_of_thread(uint32_t tid) noexcept;
void name_own_thread(const char* name) noexcept;

}  // namespace sonde::lib
