#pragma once

#include "app/top/link.hpp"

namespace sonde::top {

/// All that the view's process does. It takes messages from `socket`, with all signals blocked.
/// When the view closes, it writes a byte to `open_sign` and closes that, and from then on only
/// connects the command with the terminal.
void run_view(Shared& shared, int socket, File open_sign);

}  // namespace sonde::top
