#pragma once

#include "app/launch/signals/signals.hpp"
#include "app/serve/http.hpp"
#include "os/files/file.hpp"

namespace sonde::serve {

struct Endpoint {
    std::string address = "127.0.0.1";
    /// 0 for any.
    uint16_t port = 3000;
    /// Whether a port that is taken gives way to the next.
    bool may_move = true;

    /// `port` is "N" or "N+".
    static Result<Endpoint> parse(const std::string& address, std::string_view port);
};

class Listener {
public:
    /// Of those that are served at a time. Except on Windows, only those with a secret count.
    static constexpr size_t kMaxConnections = 64;
    /// For a whole request to arrive, and for it to be answered.
    static constexpr unsigned kRequestSeconds = 10;
    static constexpr unsigned kAnswerSeconds = 600;

    static Result<Listener> open(const Endpoint& endpoint);

    /// As in "http://127.0.0.1:3000".
    const std::string& origin() const { return origin_; }
    bool is_loopback() const { return is_loopback_; }

    /// Serves until a signal asks it to stop. Each connection has a process of its own, so that no
    /// request can hold up another or bring the server down. On Windows it has only a thread.
    void run(Handler& handler, launch::Signals& signals);

private:
    Handle socket_;
    std::string origin_;
    bool is_loopback_ = true;
};

/// An IP address, "localhost" or this machine's name. Any other name may be one that a stranger has
/// pointed here, to make this server part of their own origin.
bool is_own_host(const std::string& host);

}  // namespace sonde::serve
