#pragma once

namespace sonde::stub {

/// Reports and samples the calling thread, which libc has started by itself.
void join_recording() noexcept;

}  // namespace sonde::stub
