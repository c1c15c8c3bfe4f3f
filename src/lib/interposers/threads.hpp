#pragma once

/// The interposers that start threads. A new thread registers before it runs any of the host's
/// code, so that it has a stack for signals before its first sample.
namespace sonde::interposers {

/// Has threads register even while no profiler runs, for a host that may start one later.
void register_all_threads() noexcept;

bool has_host_started_threads() noexcept;

}  // namespace sonde::interposers
