#pragma once

#include "export/part.hpp"
#include "http/client.hpp"

namespace sonde::exporter {

/// What became of a request.
struct Verdict {
    enum class Outcome : uint8_t {
        kAccepted,
        kPassing,  // the same request may succeed later
        kBlocked,  // no request will, until the URL or the credentials are mended
        kTooLarge,
        kUntimely,  // its date is outside of what the server takes
        kRefused,   // this part never will
    };
    Outcome outcome = Outcome::kAccepted;
    /// It is safe to show.
    std::string reason;
    /// As long as the server has asked to be left alone.
    Nanoseconds pause = 0;
};

/// Pyroscope's two routes. `options` must outlive it.
class Server {
public:
    static constexpr Nanoseconds kRequestTime = 30 * kSecond;

    Server(const Options& options, http::Poster poster)
        : options_(options), poster_(std::move(poster)) {}

    /// `bytes` are the part, and `series` is what it says about itself.
    Verdict send(Bytes bytes, const Series& series, Nanoseconds timeout,
                 const std::function<bool()>& keeps_going);

private:
    const Options& options_;
    http::Poster poster_;
};

}  // namespace sonde::exporter
