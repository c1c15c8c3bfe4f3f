#include "preload/next.hpp"

#include <dlfcn.h>

#include <atomic>

namespace sonde::preload {

const Next& next() noexcept {
    static constinit Next found;
    static constinit std::atomic<bool> has_found = false;
    if (has_found) return found;
#define SONDE_FIND(name) \
    found.name = reinterpret_cast<decltype(found.name)>(::dlsym(RTLD_NEXT, #name));
    SONDE_INTERPOSED(SONDE_FIND)
    has_found = true;
    return found;
}

}  // namespace sonde::preload
