#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <deque>

#include "base/clock.hpp"
#include "record/command.hpp"
#include "record/job_control.hpp"
#include "record/witness.hpp"
#include "trace/tasks.hpp"

namespace sonde::record {
namespace {

/// Asks for the sightings. Any other message is the argument of `wake_us_with`.
constexpr pid_t kReportSightings = -1;

/// `pkill sonde` misses the command, so it must miss the witness. `pkill -f` with the command's
/// words hits the command and Sonde, so it must hit the witness. So only those words stay.
void rename_witness(std::span<const std::string> command) {
    constexpr std::string_view kName = "witness";
    ::prctl(PR_SET_NAME, kName.data());
    auto line = read_system_file("/proc/self/cmdline");
    size_t own_size = line ? line->size() : 0;
    auto program = std::ranges::find_if_not(command, is_assignment);
    for (const std::string& word : std::span(program, command.end()))
        own_size -= std::min(own_size, word.size() + 1);
    if (own_size <= kName.size()) return;
    std::fill_n(program_invocation_name, own_size, '\0');
    std::ranges::copy(kName, program_invocation_name);
}

void close_all_but(int kept) {
    auto names = list_folder("/proc/self/fd");
    for (const std::string& name : names ? *names : std::vector<std::string>()) {
        auto descriptor = static_cast<int>(parse_number(name).value_or(0));
        if (descriptor != kept) ::close(descriptor);
    }
}

/// Returns when Sonde has closed its end of the socket.
void bear_witness(int socket, pid_t parent) {
    constexpr int kWatchEveryMilliseconds = 20;
    constexpr size_t kMostSightings = 1 << 16;
    sigset_t all{};
    ::sigfillset(&all);
    ::sigprocmask(SIG_SETMASK, &all, nullptr);
    Handle signals(::signalfd(-1, &all, SFD_NONBLOCK));
    std::deque<Witness::Sighting> sightings;
    for (pid_t watched = 0; signals;) {
        std::array<pollfd, 2> ready{{{socket, POLLIN, 0}, {signals.get(), POLLIN, 0}}};
        ::poll(ready.data(), ready.size(), watched != 0 ? kWatchEveryMilliseconds : -1);
        for (signalfd_siginfo info{}; ::read(signals.get(), &info, sizeof info) > 0;) {
            if (static_cast<pid_t>(info.ssi_pid) != parent)
                sightings.push_back({monotonic_now(), static_cast<int>(info.ssi_signo)});
            if (sightings.size() > kMostSightings) sightings.pop_front();
        }
        if (ready[0].revents == 0) {
            if (watched != 0 && !stays_stopped(watched)) ::kill(parent, SIGCONT);
            continue;
        }
        pid_t message = 0;
        if (::recv(socket, &message, sizeof message, 0) != sizeof message) return;
        watched = std::max(message, 0);
        if (message != kReportSightings) continue;
        for (sightings.emplace_back(); !sightings.empty(); sightings.pop_front())
            ::send(socket, &sightings.front(), sizeof(Witness::Sighting), MSG_NOSIGNAL);
    }
}

}  // namespace

Witness::Witness(std::span<const std::string> command, Place place) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    socket_ = Handle(ends[0]);
    Handle theirs(ends[1]);
    pid_t parent = ::getpid();
    pid_t pid = ::fork();
    if (pid == 0) {
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        rename_witness(command);
        close_all_but(theirs.get());
        // This hides its program from `pidof`, unless root asks.
        ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
        bear_witness(theirs.get(), parent);
        ::_exit(0);
    }
    if (pid < 0) return;
    pid_ = pid;
    theirs = {};
    trace::own_workers().insert(this->pid());
    if (place == Place::kApart) ::setpgid(pid, pid);
    // Once it answers it has its name, and has closed the descriptors that hold the command back.
    collect_since(0);
}

void Witness::dismiss() {
    if (pid_ == 0) return;
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
    trace::own_workers().erase(pid());
    pid_ = 0;
}

bool Witness::tell(pid_t message) {
    if (pid_ == 0) return false;
    // SIGSTOP may have come to the whole group, and SIGCONT to Sonde alone.
    siginfo_t info{};
    if (::waitid(P_PID, pid(), &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0)
        ::kill(pid_, SIGCONT);
    return ::send(socket_.get(), &message, sizeof message, MSG_NOSIGNAL) == sizeof message;
}

void Witness::collect_since(Nanoseconds time) {
    constexpr int kPatienceMilliseconds = 5000;
    pollfd answer{socket_.get(), POLLIN, 0};
    bool is_answering = tell(kReportSightings);
    for (Sighting sighting; is_answering; sightings_.push_back(sighting)) {
        is_answering = ::poll(&answer, 1, kPatienceMilliseconds) != 0 &&
                       ::recv(socket_.get(), &sighting, sizeof sighting, 0) == sizeof sighting;
        if (!is_answering || sighting.signal == 0) break;
    }
    if (!is_answering) dismiss();
    std::erase_if(sightings_,
                  [&](const Sighting& seen) { return seen.is_claimed || seen.time < time; });
}

bool Witness::claim(int signal) {
    bool is_counted = signal >= SIGRTMIN;
    bool is_found = false;
    for (Sighting& seen : sightings_) {
        if (seen.signal != signal || (is_counted && (seen.is_claimed || is_found))) continue;
        seen.is_claimed = is_found = true;
    }
    return is_found;
}

void Witness::wake_us_with(pid_t stopped) { tell(stopped); }

}  // namespace sonde::record
