#pragma once

#include "sonde/perf/event.hpp"

namespace sonde::perf {

/// Finds the true cause of a failed perf_event_open, where one error number has several.
Error explain_open_failure(int code, const perf_event_attr& attributes, Target target,
                           bool joins_group, Kernel& kernel);

Error explain_map_failure(int code, size_t size);
/// `code` is 0 for a read that gave nothing.
Error explain_read_failure(int code);

inline Error invalid(std::string message) { return {std::move(message), 0, Cause::kInvalid}; }

/// "CALL failed: the system's words for `code`".
Error plain_failure(const std::string& call, int code);

}  // namespace sonde::perf
