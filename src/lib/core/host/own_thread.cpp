#include "lib/core/host/own_thread.hpp"

namespace sonde::lib {
namespace {

constinit in_process::Bell resting_bell;

}  // namespace

void rest_until(const std::function<bool()>& is_due) {
    while (true) {
        uint32_t seen = resting_bell.value();
        give_up_rights();
        if (is_due()) return;
        resting_bell.wait(seen, in_process::kForever);
    }
}

void wake_own_threads() noexcept { resting_bell.ring(); }

}  // namespace sonde::lib
