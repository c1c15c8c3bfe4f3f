#include "engines/suspend/detour.hpp"

namespace sonde::engines::suspend {

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
Position TransferRepair::on_stop(Tracee& tracee, bool /*is_our_doing*/) {
    return tracee.position();
}

}  // namespace sonde::engines::suspend
