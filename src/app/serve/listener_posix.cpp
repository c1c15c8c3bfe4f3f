#include <fcntl.h>
#include <poll.h>
#if defined(__linux__)
#include <sys/prctl.h>
#endif
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <deque>
#include <system_error>

#include "app/serve/listener.hpp"
#include "app/serve/sockets.hpp"
#include "os/clock.hpp"

namespace sonde::serve {
namespace {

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

/// macOS has no flags for this, and passes the listener's mode on to its connections.
Handle adopt_socket(int descriptor, int mode) {
    if (descriptor >= 0) {
        ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
        ::fcntl(descriptor, F_SETFL, mode);
    }
    return Handle(descriptor);
}

[[noreturn]] void serve_one(Handle handle, Handler& handler) {
    sigset_t none{};
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    std::ignore = std::signal(SIGALRM, SIG_DFL);
#if defined(__linux__)
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    ::alarm(Listener::kRequestSeconds);
    try {
        Socket socket(std::move(handle));
        if (exchange(socket, handler)) socket.finish();
    } catch (const std::exception&) {
        ::_exit(1);
    }
    ::_exit(0);
}

/// The connections of one server. Any local user can connect, so those that have shown no secret
/// have limits of their own, at which the oldest gives way. They cannot keep anyone else out.
class Clients {
public:
    Clients(Handle& listener, Handler& handler) : listener_(listener), handler_(handler) {}

    /// Waits for something to do, or until `wake` is readable, and does it.
    void poll(int wake) {
        constexpr int kExpireEveryMilliseconds = 1000;
        for (pid_t ended = 0; (ended = ::waitpid(-1, nullptr, WNOHANG)) > 0;) {
            std::erase(invited_, ended);
            std::erase(strangers_, ended);
        }
        std::vector<pollfd> ready{{wake, POLLIN, 0}};
        if (has_free_slot()) {
            for (const Silent& client : silent_) ready.push_back({client.socket.get(), POLLIN, 0});
            ready.push_back({listener_.get(), POLLIN, 0});
        }
        ::poll(ready.data(), static_cast<nfds_t>(ready.size()),
               silent_.empty() ? -1 : kExpireEveryMilliseconds);
        if (!has_free_slot()) return;
        for (size_t i = 0; i < silent_.size() && has_free_slot(); i++) {
            if (ready[i + 1].revents != 0) serve(std::move(silent_[i].socket));
        }
        Nanoseconds too_old = monotonic_now() - Listener::kRequestSeconds * kSecond;
        std::erase_if(silent_, [&](const Silent& client) {
            return !client.socket || client.since < too_old;
        });
        if (ready.back().revents != 0) accept();
    }

private:
    static constexpr size_t kMostSilent = 200;
    static constexpr size_t kMostStrangers = 16;

    /// A connection that has sent nothing yet, and has no process.
    struct Silent {
        Handle socket;
        Nanoseconds since = 0;
    };

    bool has_free_slot() const { return invited_.size() < Listener::kMaxConnections; }

    void accept() {
        Handle socket = adopt_socket(::accept(listener_.get(), nullptr, nullptr), 0);
        if (socket) silent_.push_back({std::move(socket), monotonic_now()});
        if (silent_.size() > kMostSilent) silent_.pop_front();
    }

    /// Judges by the first packet, and leaves that to be read.
    bool is_invited(const Handle& socket) {
        std::array<char, 128> start{};
        ssize_t size = ::recv(socket.get(), start.data(), start.size(), MSG_PEEK | MSG_DONTWAIT);
        std::string_view line(start.data(), std::max<ssize_t>(size, 0));
        take_word(line);
        return handler_.is_invited(take_word(line));
    }

    void serve(Handle socket) {
        std::deque<pid_t>& peers = is_invited(socket) ? invited_ : strangers_;
        pid_t child = ::fork();
        if (child == 0) {
            listener_ = {};
            silent_.clear();
            serve_one(std::move(socket), handler_);
        }
        if (child > 0) peers.push_back(child);
        if (strangers_.size() <= kMostStrangers) return;
        ::kill(strangers_.front(), SIGKILL);
        strangers_.pop_front();
    }

    Handle& listener_;
    Handler& handler_;
    // Each has the oldest first.
    std::deque<Silent> silent_;
    std::deque<pid_t> invited_;
    std::deque<pid_t> strangers_;
};

}  // namespace

void prepare_sockets() {}

Result<Handle> listen_at(const addrinfo& address) {
    Handle socket = adopt_socket(::socket(address.ai_family, SOCK_STREAM, 0), O_NONBLOCK);
    int yes = 1;
    if (socket && ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
        ::bind(socket.get(), address.ai_addr, address.ai_addrlen) == 0 &&
        ::listen(socket.get(), SOMAXCONN) == 0)
        return socket;
    int code = errno;
    return Error{std::generic_category().message(code), code};
}

void Listener::run(Handler& handler, launch::Signals& signals) {
    Clients clients(socket_, handler);
    while (!signals.next()) clients.poll(signals.descriptor());
}

}  // namespace sonde::serve
