#pragma once

#include "export/part.hpp"
#include "http/client.hpp"

namespace sonde::exporter {

/// What became of a request.
struct Verdict {
    enum class Outcome : uint8_t {
        kAccepted,
        kTransient,  // the same request may succeed later
        kBlocked,    // no request will, until the URL or the credentials are corrected
        kTooLarge,
        kUntimely,  // its date is outside of what the server takes
        kRefused,   // this part never will
    };
    Outcome outcome = Outcome::kAccepted;
    /// Holds no credentials, so it is safe to show.
    std::string reason;
    /// The wait that the server has asked for with Retry-After.
    Nanoseconds retry_after = 0;
};

/// A client for Pyroscope's two endpoints, the push API and /ingest. `options` must outlive it.
class Server {
public:
    static constexpr Nanoseconds kRequestTime = 30 * kSecond;

    /// As `http::Poster::post`.
    using Post = std::function<Result<http::Reply>(const http::Upload&)>;

    Server(const Options& options, Post post) : options_(options), post_(std::move(post)) {}

    /// `bytes` are the part, and `series` is what it says about itself.
    Verdict send(Bytes bytes, const Series& series, Nanoseconds timeout,
                 const std::function<bool()>& keeps_going);

private:
    const Options& options_;
    Post post_;
};

}  // namespace sonde::exporter
