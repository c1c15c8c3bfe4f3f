#pragma once

#include <atomic>
#include <cstdint>

namespace sonde::lib {

/// The exit status of the host thread that exited last. A process whose threads all exit takes the
/// last one's status, so our threads exit with this.
constinit inline std::atomic<uint32_t> last_thread_status = 0;

}  // namespace sonde::lib
