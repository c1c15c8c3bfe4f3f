#include "app/serve/listener.hpp"

#include <cerrno>
#include <memory>

#include "app/serve/sockets.hpp"

namespace sonde::serve {
namespace {

using AddressList = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

/// Null unless `address` is a number, so no name server is asked.
AddressList parse_address(std::string address, unsigned port) {
    if (address.starts_with('[') && address.ends_with(']'))
        address = address.substr(1, address.size() - 2);
    prepare_sockets();
    addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (::getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
        found = nullptr;
    return {found, ::freeaddrinfo};
}

std::string own_name() {
    std::array<char, NI_MAXHOST + 1> name{};
    ::gethostname(name.data(), NI_MAXHOST);
    return name.data();
}

}  // namespace

Result<Endpoint> Endpoint::parse(const std::string& address, std::string_view port) {
    Endpoint endpoint{address == "localhost" ? "127.0.0.1" : address, 0, port.ends_with('+')};
    auto number = parse_number(port.substr(0, port.size() - (endpoint.may_move ? 1 : 0)));
    if (!number || *number > UINT16_MAX)
        return fail(
            "--port takes a number up to 65535, with + for the next that is free, not \"{}\"",
            port);
    if (!parse_address(endpoint.address, 0))
        return fail("--address takes an IP address, not \"{}\"", address);
    endpoint.port = static_cast<uint16_t>(*number);
    return endpoint;
}

bool is_own_host(const std::string& host) {
    return parse_address(host, 0) || to_upper(host) == "LOCALHOST" ||
           to_upper(host) == to_upper(own_name());
}

Result<Listener> Listener::open(const Endpoint& endpoint) {
    constexpr unsigned kMaxMoves = 100;
    Listener listener;
    for (unsigned port = endpoint.port; !listener.socket_; port++) {
        auto socket = listen_at(*parse_address(endpoint.address, port));
        if (socket) {
            listener.socket_ = *std::move(socket);
        } else if (socket.error().code != EADDRINUSE || !endpoint.may_move ||
                   port >= std::min<unsigned>(endpoint.port + kMaxMoves, UINT16_MAX)) {
            return within(format("cannot listen at {} on port {}", endpoint.address, port),
                          socket.error());
        }
    }
    sockaddr_storage bound{};
    socklen_t size = sizeof bound;
    std::array<char, NI_MAXHOST> number{};
    std::array<char, NI_MAXSERV> port{};
    ::getsockname(listener.socket_.get(), reinterpret_cast<sockaddr*>(&bound), &size);
    ::getnameinfo(reinterpret_cast<sockaddr*>(&bound), size, number.data(), NI_MAXHOST, port.data(),
                  NI_MAXSERV, NI_NUMERICHOST | NI_NUMERICSERV);
    std::string host = number.data();
    listener.is_loopback_ = host.starts_with("127.") || host == "::1";
    if (host == "0.0.0.0" || host == "::") host = host == "::" ? "::1" : "127.0.0.1";
    listener.origin_ =
        format("http://{}:{}", bound.ss_family == AF_INET6 ? "[" + host + "]" : host, port.data());
    return listener;
}

}  // namespace sonde::serve
