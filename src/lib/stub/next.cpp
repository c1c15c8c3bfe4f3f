#include "lib/stub/next.hpp"

#include <atomic>

namespace sonde::stub {

const Next& next() noexcept {
    static constinit Next found;
    static constinit std::atomic<bool> has_found = false;
    if (has_found) return found;
#define SONDE_STUB_FIND(name) \
    found.name = reinterpret_cast<decltype(found.name)>(::dlsym(RTLD_NEXT, #name));
    SONDE_STUB_INTERPOSED(SONDE_STUB_FIND)
    has_found = true;
    return found;
}

}  // namespace sonde::stub
