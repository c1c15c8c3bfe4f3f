#include "app/top/view_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "app/launch/inheritance.hpp"
#include "app/launch/signals/job_control.hpp"
#include "app/top/terminal/screen.hpp"
#include "app/top/view.hpp"

namespace sonde::top {
namespace {

// For `tell_of_stop`, which a signal handler calls.
pid_t recorder_pid = 0;
int socket_to_view = -1;

/// A shell prompts as soon as Sonde has stopped, so the terminal must be restored before.
void tell_of_stop(bool is_stopping) {
    if (::getpid() != recorder_pid) return;
    // Only a terminal that takes no output makes the view as slow as this.
    constexpr int kPatienceMilliseconds = 10'000;
    Message message = is_stopping ? Message::kStop : Message::kContinue;
    // An earlier answer may have come too late.
    for (char answer = 0; ::recv(socket_to_view, &answer, 1, MSG_DONTWAIT) > 0;) {
    }
    pollfd answered{socket_to_view, POLLIN, 0};
    if (::send(socket_to_view, &message, 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1 && is_stopping)
        ::poll(&answered, 1, kPatienceMilliseconds);
}

bool has_no_peer(int descriptor, int timeout = 0) {
    pollfd end{descriptor, 0, 0};
    while (::poll(&end, 1, timeout) < 0 && errno == EINTR) {
    }
    return end.revents != 0;
}

}  // namespace

Result<std::unique_ptr<ViewProcess>> ViewProcess::start(const record::Options& options,
                                                        Nanoseconds window, Feedback& feedback) {
    launch::remember_inheritance();
    SONDE_ASSIGN(Terminal terminal, Terminal::find(!options.command.empty()));
    SONDE_ASSIGN(File tray, File::in_memory("a period"));
    bool prints_notes = terminal.is_behind(STDERR_FILENO);
    Handle standard_error(prints_notes ? ::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) : -1);
    SONDE_ASSIGN(StandIn stand_in, StandIn::install(terminal));
    auto view =
        std::make_unique<ViewProcess>(Shared{options, window, prints_notes, std::move(terminal),
                                             std::move(stand_in), std::move(tray)},
                                      std::move(standard_error), feedback);
    SONDE_TRY(view->launch(false));
    return view;
}

ViewProcess::ViewProcess(Shared shared, Handle standard_error, Feedback& feedback)
    : shared_(std::move(shared)),
      standard_error_(std::move(standard_error)),
      feedback_(feedback),
      first_modes_(shared_.terminal.modes()) {}

Result<> ViewProcess::launch(bool replaces_view) {
    SONDE_ASSIGN(auto sign, make_pipe());
    std::vector<int> kept = shared_.stand_in.descriptors();
    kept.insert(kept.end(), {shared_.terminal.descriptor(), shared_.tray.descriptor(),
                             sign.second.descriptor()});
    std::erase(kept, -1);
    helper_.reset();
    helper_.emplace(
        [&](int socket) {
            // So that `pkill -9 sonde` leaves it to restore the terminal.
            launch::rename_helper("top-view");
            if (replaces_view && shared_.terminal.is_ours()) {
                // Closing a screen undoes what the dead one has done.
                if (auto screen = Screen::open(shared_.terminal.descriptor())) screen->draw({});
                shared_.terminal.set_modes(first_modes_);
            }
            run_view(shared_, socket, std::move(sign.second));
        },
        kept);
    open_sign_ = std::move(sign.first);
    socket_to_view = helper_->socket();
    return helper_->pid() != 0 ? Result<>() : fail("cannot start a process for the view");
}

ViewProcess::~ViewProcess() {
    check();
    // The view's process can then tell whether the command has left anyone on the stand-in.
    for (int stream : {STDIN_FILENO, STDOUT_FILENO}) ::dup2(shared_.terminal.descriptor(), stream);
    if (standard_error_) ::dup2(standard_error_.get(), STDERR_FILENO);
    if (!helper_ || helper_->pid() == 0) return;
    bool has_crashed = has_no_peer(helper_->socket());
    ::shutdown(helper_->socket(), SHUT_WR);
    has_no_peer(helper_->socket(), -1);
    if (has_crashed && shared_.terminal.is_ours()) shared_.terminal.set_modes(first_modes_);
    socket_to_view = -1;
}

void ViewProcess::open() {
    recorder_pid = ::getpid();
    launch::announce_stops(tell_of_stop);
    send(Message::kOpen);
}

void ViewProcess::close() {
    if (std::exchange(is_closed_, true)) return;
    send(Message::kClose);
    // Once the user's terminal has gone, the command's must go too, and this would keep it.
    shared_.stand_in.close();
}

void ViewProcess::check() {
    if (is_closed_ || !helper_ || helper_->pid() == 0 || !has_no_peer(open_sign_.descriptor()))
        return;
    // A view that closes in good order says so first.
    if (auto farewell = read_up_to(open_sign_, 1); !farewell || farewell->empty()) {
        std::ignore = launch(true);
        close();
        note("the view's process has died, so the view is closed");
    }
    close();
}

void ViewProcess::note(std::string_view message) {
    if (!send(Message::kNote, message) || !shared_.prints_notes) feedback_.note(message);
}

bool ViewProcess::send(Message message, std::string_view text) {
    std::string packet = static_cast<char>(message) + std::string(text);
    return ::send(helper_->socket(), packet.data(), std::min(packet.size(), kLongestMessage),
                  MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

}  // namespace sonde::top
