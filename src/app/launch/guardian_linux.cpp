#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "app/launch/guardian.hpp"
#include "app/launch/helper.hpp"

namespace sonde::launch {

/// A thread that only exists to be traced. The kernel tells a parent of a process's death only once
/// the tracers of all its threads have let go of them. Tracing the main thread would do that too,
/// but would change how Sonde looks when it is stopped.
class IdleThread {
public:
    IdleThread() {
        std::promise<pid_t> started;
        std::future<pid_t> id = started.get_future();
        try {
            thread_ =
                std::jthread([started = std::move(started), end = end_.get_future()]() mutable {
                    started.set_value(::gettid());
                    end.wait();
                });
            id_ = id.get();
        } catch (const std::system_error&) {
            id_ = 0;
        }
    }
    IdleThread(const IdleThread&) = delete;
    IdleThread& operator=(const IdleThread&) = delete;
    ~IdleThread() { end_.set_value(); }

    /// 0 if there is no thread.
    pid_t id() const { return id_; }

private:
    std::promise<void> end_;
    std::jthread thread_;
    pid_t id_ = 0;
};

namespace {

/// Has a traced thread take signals, stop and continue as if nobody traced it.
void pass_on_stops(pid_t thread) {
    for (siginfo_t info{};
         ::waitid(P_PID, static_cast<id_t>(thread), &info, WSTOPPED | WNOHANG | __WALL) == 0 &&
         info.si_pid != 0;) {
        long signal = info.si_status & 0xff;
        if (info.si_status >> 8 != PTRACE_EVENT_STOP) {
            ::ptrace(PTRACE_CONT, thread, 0, signal);
        } else {
            ::ptrace(signal == SIGTRAP ? PTRACE_CONT : PTRACE_LISTEN, thread, 0, 0);
        }
    }
}

/// Waits for Sonde to die; returns false if its death cannot be detected. Sonde sends a byte once
/// it may be traced, and gets one back.
bool await_death(pid_t sonde, pid_t idle_thread, int socket) {
    // In a pid namespace of its own, a process cannot tell when its parent changes.
    if (::getppid() == 0) return false;
    ::setsid();
    rename_helper("guardian");
    // This signal wakes even a process that has been stopped.
    ::prctl(PR_SET_PDEATHSIG, SIGCONT);
    char byte = 0;
    if (::recv(socket, &byte, 1, 0) == 1 && idle_thread != 0)
        ::ptrace(PTRACE_SEIZE, idle_thread, 0, 0);
    ::send(socket, &byte, 1, MSG_NOSIGNAL);
    sigset_t any{};
    ::sigfillset(&any);
    for (; ::getppid() == sonde; ::sigwaitinfo(&any, nullptr)) pass_on_stops(idle_thread);
    return true;
}

}  // namespace

struct Guardian::Child {
    IdleThread idle_thread;
    std::optional<Helper> helper;
};

Guardian::Guardian(const File& file, const std::function<void()>& on_parent_death)
    : child_(std::make_shared<Child>()) {
    pid_t sonde = ::getpid();
    // The second try is for a seccomp filter that kills a process for tracing.
    for (pid_t traced : {child_->idle_thread.id(), 0}) {
        auto guard = [&](int socket) {
            if (await_death(sonde, traced, socket)) on_parent_death();
        };
        const Helper& helper = child_->helper.emplace(guard, std::vector{file.descriptor()});
        // Yama lets no child trace its parent without this.
        ::prctl(PR_SET_PTRACER, helper.pid(), 0, 0, 0);
        char byte = 0;
        ::send(helper.socket(), &byte, 1, MSG_NOSIGNAL);
        if (::recv(helper.socket(), &byte, 1, 0) == 1) return;
    }
    child_.reset();
}

}  // namespace sonde::launch
