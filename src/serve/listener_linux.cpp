#include <netdb.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <memory>
#include <set>

#include "serve/listener.hpp"

namespace sonde::serve {
namespace {

using AddressList = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

/// Null unless `address` is a number, so no name server is asked.
AddressList parse_address(std::string address, unsigned port) {
    if (address.starts_with('[') && address.ends_with(']'))
        address = address.substr(1, address.size() - 2);
    addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (::getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
        found = nullptr;
    return {found, ::freeaddrinfo};
}

std::string own_name() {
    std::array<char, 256> name{};
    ::gethostname(name.data(), name.size() - 1);
    return name.data();
}

class Socket final : public Connection {
public:
    explicit Socket(Handle handle) : file_(std::move(handle), "the connection") {}

    Result<size_t> receive(std::span<uint8_t> into) override {
        ssize_t size = ::read(file_.descriptor(), into.data(), into.size());
        if (size < 0) return system_error("cannot read the request", errno);
        return static_cast<size_t>(size);
    }
    Result<> write(Bytes bytes) override { return file_.write(bytes); }
    void begin_work() override { ::alarm(Listener::kAnswerSeconds); }

    /// Closing with bytes unread would reset the connection, and the client could lose the answer.
    void finish() {
        ::shutdown(file_.descriptor(), SHUT_WR);
        ::alarm(Listener::kRequestSeconds);
        std::ignore = read_up_to(file_, 2 * kMaxBody);
    }

private:
    File file_;
};

[[noreturn]] void serve_one(Handle handle, Handler& handler) {
    sigset_t none{};
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    std::ignore = std::signal(SIGALRM, SIG_DFL);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::alarm(Listener::kRequestSeconds);
    try {
        Socket socket(std::move(handle));
        if (exchange(socket, handler)) socket.finish();
    } catch (const std::exception&) {
        ::_exit(1);
    }
    ::_exit(0);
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
    for (unsigned port = endpoint.port;; port++) {
        AddressList address = parse_address(endpoint.address, port);
        listener.socket_ =
            Handle(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
        int socket = listener.socket_.get();
        int yes = 1;
        if (socket >= 0 && ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
            ::bind(socket, address->ai_addr, address->ai_addrlen) == 0 &&
            ::listen(socket, SOMAXCONN) == 0)
            break;
        if (errno == EADDRINUSE && endpoint.may_move &&
            port < std::min<unsigned>(endpoint.port + kMaxMoves, UINT16_MAX))
            continue;
        int code = errno;
        return system_error(format("cannot listen at {} on port {}", endpoint.address, port), code);
    }
    sockaddr_storage bound{};
    socklen_t size = sizeof bound;
    std::array<char, NI_MAXHOST> number{};
    std::array<char, NI_MAXSERV> port{};
    ::getsockname(listener.socket_.get(), reinterpret_cast<sockaddr*>(&bound), &size);
    ::getnameinfo(reinterpret_cast<sockaddr*>(&bound), size, number.data(), number.size(),
                  port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
    std::string host = number.data();
    listener.is_loopback_ = host.starts_with("127.") || host == "::1";
    if (host == "0.0.0.0" || host == "::") host = host == "::" ? "::1" : "127.0.0.1";
    listener.origin_ =
        format("http://{}:{}", bound.ss_family == AF_INET6 ? "[" + host + "]" : host, port.data());
    return listener;
}

void Listener::run(Handler& handler, record::Signals& signals) {
    std::set<pid_t> children;
    while (!signals.next()) {
        for (pid_t ended = 0; (ended = ::waitpid(-1, nullptr, WNOHANG)) > 0;) children.erase(ended);
        std::array<pollfd, 2> ready{
            {{signals.descriptor(), POLLIN, 0},
             {children.size() < kMaxConnections ? socket_.get() : -1, POLLIN, 0}}};
        ::poll(ready.data(), ready.size(), -1);
        Handle accepted(
            ready[1].revents != 0 ? ::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC) : -1);
        if (!accepted) continue;
        pid_t child = ::fork();
        if (child > 0) children.insert(child);
        if (child != 0) continue;
        socket_ = {};
        serve_one(std::move(accepted), handler);
    }
}

}  // namespace sonde::serve
