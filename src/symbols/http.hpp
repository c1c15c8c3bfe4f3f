#pragma once

#include <functional>

#include "base/stream.hpp"

namespace sonde::symbols {

struct HttpRequest {
    std::string url;
    /// It fails once the server has sent next to nothing for this long.
    double timeout_seconds = 0;
    uint64_t max_size = 0;
    /// Gets the bytes so far and their total, or 0, a few times a second.
    std::function<void(uint64_t done, uint64_t total)> progress;
};

/// A bucket that may not be listed says 403 for what it lacks.
constexpr bool means_missing(uint64_t status) {
    return status == 403 || status == 404 || status == 410;
}

/// Follows redirects and the usual proxy variables. False if the server has no such file. The
/// error's code is EINTR if the user has asked Sonde to stop.
Result<bool> http_get(const HttpRequest& request, Output& body);

}  // namespace sonde::symbols
