#include "lib/interposers/absence.hpp"

#include <cerrno>

#include "lib/interposers/loaded_module.hpp"

namespace sonde::interposers {

Absence::Absence(const char* change) noexcept {
    // The pusher goes first, since its threads may be waiting for a profile.
    if (int saved = errno; lib::is_running()) {
        auto* set_absent =
            reinterpret_cast<int (*)(int)>(LoadedModule::first_export("sonde_push_set_absent"));
        if (set_absent != nullptr && set_absent(1) != 0) set_pusher_absent_ = set_absent;
        errno = saved;
    }
    pause_.emplace(change);
}

Absence::~Absence() {
    int saved = errno;
    pause_.reset();
    if (set_pusher_absent_ != nullptr) set_pusher_absent_(0);
    errno = saved;
}

}  // namespace sonde::interposers
