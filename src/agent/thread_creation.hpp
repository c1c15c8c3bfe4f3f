#pragma once

#include <pthread.h>

namespace sonde::agent {

/// For the preloaded library, whose own pthread_create is meant for the host's threads.
void create_threads_with(decltype(&pthread_create) create) noexcept;

}  // namespace sonde::agent
