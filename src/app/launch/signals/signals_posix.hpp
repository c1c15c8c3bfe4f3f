#pragma once

#include <csignal>

#include "app/launch/signals/signals.hpp"

namespace sonde::launch {

/// Blocks the signals that `Signals` reads, and returns them.
sigset_t block_requests();
/// Each request passes through this, for `may_keep_terminal`.
Signals::Request note_request(Signals::Request request);

}  // namespace sonde::launch
