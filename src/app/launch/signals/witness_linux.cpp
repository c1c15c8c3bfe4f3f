#include <dlfcn.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <deque>

#include "app/launch/command.hpp"
#include "app/launch/inheritance_posix.hpp"
#include "app/launch/signals/job_control.hpp"
#include "app/launch/signals/relay.hpp"
#include "app/launch/signals/witness.hpp"
#include "os/clock.hpp"
#include "os/environment.hpp"
#include "os/files/paths.hpp"

namespace sonde::launch {
namespace {

/// Asks for the received signals. Any other message is the argument of `wake_us_with`.
constexpr pid_t kReportSightings = -1;

constexpr const char* kWitnessName = "witness";
/// The first argument of a Sonde that is run as a witness. The command's words follow.
constexpr const char* kWitnessOption = "--be-the-witness";

/// `killall /usr/bin/sonde` and `start-stop-daemon --exec` signal the processes that run Sonde's
/// file and not the command, so they must miss the witness. It therefore runs the dynamic loader's
/// file, which then loads Sonde. Returns if that cannot be done.
void run_through_loader(int socket, std::span<const std::string> words) {
    Dl_info loader{};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (::dladdr(reinterpret_cast<void*>(::getauxval(AT_BASE)), &loader) == 0) return;
    std::string program = own_program();
    if (!is_same_file(program, "/proc/self/exe") || ::dup2(socket, STDIN_FILENO) < 0) return;
    std::vector<const char*> arguments{kWitnessName, program.c_str(), kWitnessOption};
    for (const std::string& word : words) arguments.push_back(word.c_str());
    arguments.push_back(nullptr);
    // A preloaded library is meant for the command, and has been started in Sonde once already.
    ::unsetenv("LD_PRELOAD");
    unset_withheld_variables();
    ::execv(loader.dli_fname, const_cast<char* const*>(arguments.data()));
}

/// Returns when Sonde has closed its end of the socket.
void bear_witness(int socket, std::span<const std::string> words) {
    constexpr int kWatchEveryMilliseconds = 20;
    constexpr size_t kMostSightings = 1 << 16;
    // `pkill sonde` misses the command, so it must miss the witness. `pkill -f` with the command's
    // words hits the command and Sonde, so it must hit the witness. So only those words stay.
    rename_helper(kWitnessName, words);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    pid_t parent = ::getppid();
    sigset_t all{};
    ::sigfillset(&all);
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
            if (watched != 0 && parent != 0 && !stays_stopped(watched)) ::kill(parent, SIGCONT);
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

void bear_witness_if_asked(std::span<const std::string> arguments) {
    if (arguments.empty() || arguments[0] != kWitnessOption) return;
    bear_witness(STDIN_FILENO, arguments.subspan(1));
    ::_exit(0);
}

Witness::Witness(std::span<const std::string> command, Place place) {
    std::span words(std::ranges::find_if_not(command, is_assignment), command.end());
    for (auto* work : {run_through_loader, bear_witness}) {
        helper_.emplace([&](int socket) {
            if (place == Place::kApart) ::setpgid(0, 0);
            work(socket, words);
        });
        // Wait for a first answer: by then the witness has renamed itself, and closed its copy of
        // the pipe on which the command waits.
        collect_since(0);
        if (helper_) return;
    }
}

bool Witness::tell(pid_t message) {
    if (pid() == 0) return false;
    // SIGSTOP may have come to the whole group, and SIGCONT to Sonde alone.
    siginfo_t info{};
    if (::waitid(P_PID, pid(), &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0)
        ::kill(helper_->pid(), SIGCONT);
    return ::send(helper_->socket(), &message, sizeof message, MSG_NOSIGNAL) == sizeof message;
}

void Witness::collect_since(Nanoseconds time) {
    constexpr int kPatienceMilliseconds = 5000;
    pollfd answer{helper_ ? helper_->socket() : -1, POLLIN, 0};
    bool is_answering = tell(kReportSightings);
    for (Sighting sighting; is_answering; sightings_.push_back(sighting)) {
        is_answering = ::poll(&answer, 1, kPatienceMilliseconds) != 0 &&
                       ::recv(answer.fd, &sighting, sizeof sighting, 0) == sizeof sighting;
        if (!is_answering || sighting.signal == 0) break;
    }
    if (!is_answering) helper_.reset();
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

}  // namespace sonde::launch
