#pragma once

#include <functional>
#include <memory>

#include "base/stream.hpp"

namespace sonde::http {

struct Download {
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
Result<bool> get(const Download& request, Output& body);
/// Fails as `get` does if the user has asked Sonde to stop. Not on Windows.
Result<> check_for_interrupt();

struct Upload {
    std::string url;
    /// Each is "Name: value".
    std::vector<std::string> headers;
    Bytes body;
    /// For the whole exchange.
    Nanoseconds timeout = 0;
    /// Asked about once a second, where the system allows. False ends the exchange.
    std::function<bool()> keeps_going;
};

struct Reply {
    static constexpr size_t kMostKept = 4 * kKiB;

    uint64_t status = 0;
    /// The start of the body, up to kMostKept bytes.
    std::string body;
    /// From the header Retry-After; 0 if there is none.
    uint64_t retry_after_seconds = 0;
};

/// Posts over a connection that it keeps. It follows the usual proxy variables, but no redirect,
/// which could take the headers to another server. One thread at a time may use it.
class Poster {
public:
    static Result<Poster> create();
    /// Any status is a reply. An error means that there was none.
    Result<Reply> post(const Upload& upload);

private:
    std::shared_ptr<void> session_;
};

}  // namespace sonde::http
