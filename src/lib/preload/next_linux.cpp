// The preloaded library exports its interposers, so each forwards to the next function of that name
// that the loader knows.
#include <dlfcn.h>

#include <atomic>

#include "lib/interposers/functions.hpp"

const sonde::interposers::Next& sonde::interposers::next() noexcept {
    static constinit Next found;
    static constinit std::atomic<bool> has_found = false;
    if (has_found) return found;
#define SONDE_FIND(name) \
    found.name = reinterpret_cast<decltype(found.name)>(::dlsym(RTLD_NEXT, #name));
    SONDE_INTERPOSED(SONDE_FIND)
    has_found = true;
    return found;
}
