#include <atomic>
#include <cerrno>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "app/serve/listener.hpp"
#include "app/serve/sockets.hpp"
#include "os/clock.hpp"
#include "os/windows.hpp"

namespace sonde::serve {
namespace {

using namespace windows;

Error socket_error() {
    int code = ::WSAGetLastError();
    Error failure = error("", static_cast<DWORD>(code));
    return {std::string(failure.reason()),
            code == WSAEADDRINUSE || code == WSAEACCES ? EADDRINUSE : EIO};
}

/// A handler changes the profile, and DbgHelp takes one thread at a time.
class OneAtATime final : public Handler {
public:
    explicit OneAtATime(Handler& handler) : handler_(handler) {}
    bool is_invited(std::string_view path) override { return handler_.is_invited(path); }
    std::optional<Response> refuse(const Request& request) override {
        return handler_.refuse(request);
    }
    Response answer(const Request& request) override {
        std::scoped_lock lock(mutex_);
        return handler_.answer(request);
    }

private:
    Handler& handler_;
    std::mutex mutex_;
};

class Socket final : public Connection {
public:
    Socket(SOCKET socket, const std::atomic<bool>& is_closing)
        : socket_(socket), is_closing_(is_closing) {
        allow(Listener::kRequestSeconds);
    }
    Socket(const Socket&) = delete;
    Socket& operator=(const Socket&) = delete;
    ~Socket() override { ::closesocket(socket_); }

    Result<size_t> receive(std::span<uint8_t> into) override {
        return when_ready(POLLRDNORM, [&] {
            return ::recv(socket_, reinterpret_cast<char*>(into.data()), at_once(into.size()), 0);
        });
    }
    Result<> write(Bytes bytes) override {
        while (!bytes.empty()) {
            SONDE_ASSIGN(size_t sent, when_ready(POLLWRNORM, [&] {
                             return ::send(socket_, as_text(bytes).data(), at_once(bytes.size()),
                                           0);
                         }));
            bytes = bytes.subspan(sent);
        }
        return {};
    }
    void begin_work() override { allow(Listener::kAnswerSeconds); }

    /// Closing with bytes unread would reset the connection, and the client could lose the answer.
    void finish() {
        ::shutdown(socket_, SD_SEND);
        allow(Listener::kRequestSeconds);
        Buffer buffer(64 * kKiB);
        for (Result<size_t> size = 1; size && *size != 0;) size = receive(buffer);
    }

private:
    static int at_once(size_t size) { return static_cast<int>(std::min<size_t>(size, kMiB)); }
    void allow(unsigned seconds) { deadline_ = monotonic_now() + seconds * kSecond; }

    Result<size_t> when_ready(SHORT wanted, const std::function<int()>& transfer) {
        constexpr int kPollMilliseconds = 100;
        while (!is_closing_ && monotonic_now() < deadline_) {
            if (int moved = transfer(); moved >= 0) return static_cast<size_t>(moved);
            if (::WSAGetLastError() != WSAEWOULDBLOCK) return socket_error();
            WSAPOLLFD ready{socket_, wanted, 0};
            ::WSAPoll(&ready, 1, kPollMilliseconds);
        }
        return fail("the connection has timed out");
    }

    SOCKET socket_;
    const std::atomic<bool>& is_closing_;
    Nanoseconds deadline_ = 0;
};

struct Client {
    std::atomic<bool> is_done = false;
    std::jthread thread;
};

}  // namespace

void prepare_sockets() {
    static const int kStarted = [] {
        WSADATA facts{};
        return ::WSAStartup(MAKEWORD(2, 2), &facts);
    }();
    std::ignore = kStarted;
}

Result<Handle> listen_at(const addrinfo& address) {
    SOCKET socket = ::WSASocketW(address.ai_family, SOCK_STREAM, 0, nullptr, 0,
                                 WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    // Otherwise another program could bind the same port, and get our requests.
    u_long yes = 1;
    if (socket != INVALID_SOCKET &&
        ::setsockopt(socket, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, reinterpret_cast<char*>(&yes),
                     sizeof yes) == 0 &&
        ::ioctlsocket(socket, static_cast<long>(FIONBIO), &yes) == 0 &&
        ::bind(socket, address.ai_addr, static_cast<int>(address.ai_addrlen)) == 0 &&
        ::listen(socket, SOMAXCONN) == 0)
        return Handle(static_cast<int>(socket));
    Error failure = socket_error();
    ::closesocket(socket);
    return failure;
}

void Listener::run(Handler& handler, launch::Signals& signals) {
    constexpr int kPollMilliseconds = 50;
    OneAtATime guarded(handler);
    std::atomic<bool> is_closing = false;
    std::list<Client> clients;
    while (!signals.next()) {
        clients.remove_if([](const Client& client) { return client.is_done.load(); });
        if (clients.size() >= kMaxConnections) {
            signals.wait(kSecond);
            continue;
        }
        WSAPOLLFD ready{static_cast<SOCKET>(socket_.get()), POLLRDNORM, 0};
        ::WSAPoll(&ready, 1, kPollMilliseconds);
        // It inherits that it does not block.
        SOCKET accepted = ::accept(ready.fd, nullptr, nullptr);
        if (accepted == INVALID_SOCKET) continue;
        Client& client = clients.emplace_back();
        client.thread = std::jthread([&, accepted] {
            try {
                Socket socket(accepted, is_closing);
                if (exchange(socket, guarded)) socket.finish();
            } catch (const std::exception&) {
                errno = ENOMEM;
            }
            client.is_done = true;
        });
    }
    is_closing = true;
}

}  // namespace sonde::serve
