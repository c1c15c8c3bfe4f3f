#include <fcntl.h>
#include <poll.h>
#if defined(__linux__)
#include <sys/prctl.h>
#endif
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <set>
#include <system_error>

#include "serve/listener.hpp"
#include "serve/sockets.hpp"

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

void Listener::run(Handler& handler, record::Signals& signals) {
    std::set<pid_t> children;
    while (!signals.next()) {
        for (pid_t ended = 0; (ended = ::waitpid(-1, nullptr, WNOHANG)) > 0;) children.erase(ended);
        std::array<pollfd, 2> ready{
            {{signals.descriptor(), POLLIN, 0},
             {children.size() < kMaxConnections ? socket_.get() : -1, POLLIN, 0}}};
        ::poll(ready.data(), ready.size(), -1);
        Handle accepted =
            adopt_socket(ready[1].revents != 0 ? ::accept(socket_.get(), nullptr, nullptr) : -1, 0);
        if (!accepted) continue;
        pid_t child = ::fork();
        if (child > 0) children.insert(child);
        if (child != 0) continue;
        socket_ = {};
        serve_one(std::move(accepted), handler);
    }
}

}  // namespace sonde::serve
