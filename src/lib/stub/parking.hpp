#pragma once

#include "lib/stub/libc.hpp"

namespace sonde::stub {

/// Keeps the calling thread in its signal handler until the recorder has read its memory. False if
/// the recorder does not respond within a few milliseconds. After that, no thread parks until the
/// recorder's heartbeat changes.
bool park(const unwind::Registers& registers, Nanoseconds weight) noexcept;

}  // namespace sonde::stub
