#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "base/byte_writer.hpp"
#include "debuginfo/isolation/dwo_requests.hpp"
#include "debuginfo/isolation/isolation.hpp"
#include "debuginfo/isolation/sandbox.hpp"
#include "object/isolated.hpp"
#include "os/capabilities.hpp"
#include "os/clock.hpp"

namespace sonde::debuginfo {
namespace {

constexpr int kOutOfMemoryStatus = 1;
constexpr int kUnconfinedStatus = 2;
constexpr uint64_t kLargestResult = kGiB;

[[noreturn]] void run_child(std::span<const File* const> files, const std::function<Buffer()>& work,
                            File& result, const Handle& requests) {
    object::isolator = nullptr;
    int status = kOutOfMemoryStatus;
    try {
        std::vector<int> kept{result.descriptor(), requests.get()};
        for (const File* file : files) kept.push_back(file->descriptor());
        send_dwo_requests_to(requests.get());
        if (!enter_sandbox(std::move(kept), IsolatedJob::kMemoryLimit)) {
            status = kUnconfinedStatus;
        } else if (result.write(work())) {
            status = 0;
        }
    } catch (const std::exception&) {
        status = kOutOfMemoryStatus;
    }
    ::_exit(status);
}

Error failure_of(int status) {
    if (WIFSIGNALED(status)) return fail("its reader crashed ({})", ::strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) == kUnconfinedStatus
               ? fail("its reader could not give up its privileges. Run as an ordinary user")
               : fail("its reader ran out of memory");
}

}  // namespace

Result<IsolatedJob> IsolatedJob::start(std::span<const File* const> files,
                                       const std::function<Buffer()>& work) {
    SONDE_ASSIGN(auto pipe, make_pipe());
    // Where sockets are denied, both ends stay -1, and only .dwo files are out of reach.
    std::array<int, 2> ends{-1, -1};
    ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
    Handle parents_end(ends[0]);
    Handle childs_end(ends[1]);
    // Whoever started us may have left it ignored, which would discard the child's status.
    std::ignore = std::signal(SIGCHLD, SIG_DFL);
    pid_t pid = ::fork();
    if (pid < 0) return system_error("cannot start a process", errno);
    if (pid == 0) run_child(files, work, pipe.second, childs_end);
    return IsolatedJob(pid, std::move(pipe.first), std::move(parents_end));
}

IsolatedJob::~IsolatedJob() {
    if (pid_ != 0) end_child();
}

int IsolatedJob::end_child() {
    ::kill(pid_, SIGKILL);
    int status = 0;
    while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    pid_ = 0;
    return status;
}

Result<Buffer> IsolatedJob::finish(const std::function<void()>& waiting, Nanoseconds time_limit) {
    constexpr int kTickMilliseconds = 200;
    Buffer bytes;
    Buffer piece(64 * kKiB);
    for (Nanoseconds waited = 0; waited < time_limit;) {
        Nanoseconds before = monotonic_now();
        std::array<pollfd, 2> ready{{{result_.descriptor(), POLLIN}, {requests_.get(), POLLIN}}};
        if (::poll(ready.data(), ready.size(), kTickMilliseconds) == 0) {
            // It may have been stopped, by anyone who shares its user.
            ::kill(pid_, SIGCONT);
            waiting();
        }
        if (ready[1].revents != 0 && !answer_dwo_request(requests_.get())) requests_ = {};
        if (ready[0].revents != 0) {
            ssize_t size = ::read(result_.descriptor(), piece.data(), piece.size());
            if (size == 0) {
                // The pipe closes as the child exits, when its status is settled.
                int status = end_child();
                return status == 0 ? Result(std::move(bytes)) : failure_of(status);
            }
            if (size > 0) append(bytes, Bytes(piece).first(static_cast<size_t>(size)));
            if (bytes.size() > kLargestResult)
                return fail("its names take over {}", size_text(kLargestResult));
        }
        // A longer step means that this process was stopped too, as by Ctrl-Z.
        waited += std::min(monotonic_now() - before, 5 * kSecond);
    }
    end_child();
    return fail("reading it took over {}", duration_text(time_limit));
}

void isolate_parsing_if_privileged() {
    if (!has_privileges()) return;
    object::isolator = [](std::span<const File* const> files,
                          const std::function<Buffer()>& work) -> Result<Buffer> {
        // A recorder may be waiting, and such work takes milliseconds.
        constexpr Nanoseconds kLongest = 30 * kSecond;
        SONDE_ASSIGN(IsolatedJob job, IsolatedJob::start(files, work));
        return job.finish([] {}, kLongest);
    };
}

}  // namespace sonde::debuginfo
