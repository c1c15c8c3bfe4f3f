#pragma once

#include "lib/stub/libc.hpp"

namespace sonde::stub {

/// Keeps the calling thread in its signal handler until the recorder has read its memory. False if
/// the recorder did not come within a few milliseconds. After that, no thread waits for it again
/// until it shows a sign of life.
bool park(const unwind::Registers& registers, Nanoseconds weight) noexcept;

}  // namespace sonde::stub
