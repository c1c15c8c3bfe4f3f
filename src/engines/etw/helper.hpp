#pragma once

#include <string_view>

namespace sonde::engines::etw {

/// Serves the recorder that listens at the pipe with that secret, until it hangs up or dies. The
/// trace is then stopped. Returns the status to exit with.
int run_helper(std::string_view secret);

}  // namespace sonde::engines::etw
