#pragma once

namespace sonde::interposers {

/// Under ThreadSanitizer, has this library call libc directly, and start its threads unseen.
///
/// The sanitizer's interceptors crash on a thread that it does not know. One that it knows would
/// get reports for its own descriptors, and make the sanitizer end any forked child that starts a
/// thread. A static library shares its imports with the host, so there it only notes the sanitizer.
void bypass_thread_sanitizer() noexcept;

}  // namespace sonde::interposers
