#pragma once

namespace sonde::preload {

/// Under ThreadSanitizer, has this library call libc directly, and start its threads unseen.
///
/// The sanitizer's interceptors crash on a thread that it does not know. One that it knows would
/// get reports for its own descriptors, and make the sanitizer end any forked child that starts a
/// thread.
void bypass_thread_sanitizer() noexcept;

}  // namespace sonde::preload
