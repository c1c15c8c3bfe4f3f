#pragma once

#include <atomic>
#include <cstdint>

namespace sonde::lib {

/// Of the thread that has exited last. A process whose threads all exit has the last one's, so ours
/// end with this.
constinit inline std::atomic<uint32_t> last_thread_status = 0;

}  // namespace sonde::lib
