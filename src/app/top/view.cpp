#include "app/top/view.hpp"

#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "app/top/pages/browser.hpp"
#include "app/top/saver.hpp"
#include "app/top/terminal/switchboard.hpp"
#include "os/clock.hpp"

namespace sonde::top {
namespace {

using Use = Switchboard::Use;

constexpr uint8_t kControlT = 'T' - '@';
/// Nothing tells a job that it has been moved to the foreground, or a save that it is done.
constexpr Nanoseconds kLookEvery = 250 * kMillisecond;

Handle watch_resizing() {
    sigset_t signals{};
    ::sigaddset(&signals, SIGWINCH);
    return Handle(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

class View {
public:
    View(Shared& shared, int socket, File open_sign)
        : shared_(shared),
          socket_(socket),
          open_sign_(std::move(open_sign)),
          switchboard_(shared.terminal, shared.stand_in),
          browser_(std::in_place, shared.window, has_command()),
          saver_(shared.options) {}

    /// Returns once the recorder or the terminal has gone.
    void run() {
        Handle resizing = watch_resizing();
        while (read_messages() && !switchboard_.has_hung_up()) {
            hand_terminal_over();
            if (switchboard_.pass_keys(browser_ ? std::optional(kControlT) : std::nullopt))
                shows_command_ = false;
            if (browser_) read_keys();
            if (auto outcome = saver_.poll()) note(*outcome);
            hand_terminal_over();
            draw();
            switchboard_.wait(std::array{socket_, resizing.get()}, kLookEvery);
            signalfd_siginfo ignored{};
            std::ignore = ::read(resizing.get(), &ignored, sizeof ignored);
        }
        close();
        switchboard_.give_to(Use::kNobody);
        if (auto outcome = saver_.finish()) note(*outcome);
        print_notes();
    }

private:
    bool has_command() const { return !shared_.options.command.empty(); }

    Use wanted_use() const {
        if (is_stopped_) return Use::kNobody;
        if (browser_) return shows_command_ ? Use::kCommand : Use::kView;
        return has_command() && !has_ended_ ? Use::kCommand : Use::kNobody;
    }

    void hand_terminal_over() {
        // The command may write before the view opens, and that may be a prompt.
        if (has_begun_) {
            switchboard_.give_to(wanted_use());
        } else {
            shared_.stand_in.collect();
        }
        if (!switchboard_.shows_view()) print_notes();
    }

    /// False once no more will come.
    bool read_messages() {
        std::array<char, kLongestMessage> packet{};
        ssize_t size = 0;
        while ((size = ::recv(socket_, packet.data(), packet.size(), MSG_DONTWAIT)) > 0)
            take(static_cast<Message>(packet[0]), {packet.data() + 1, packet.data() + size});
        return size < 0 && errno == EAGAIN;
    }

    void take(Message message, std::string text) {
        needs_drawing_ = true;
        switch (message) {
            case Message::kOpen: has_begun_ = true; break;
            case Message::kPeriod: return take_period();
            case Message::kNote: return note(std::move(text), shared_.prints_notes);
            case Message::kEnd:
                has_ended_ = true;
                shows_command_ = false;
                if (browser_) browser_->end(std::move(text));
                break;
            case Message::kClose: has_begun_ = true; return close();
            case Message::kStop:
                is_stopped_ = true;
                switchboard_.give_to(Use::kNobody);
                ::send(socket_, &message, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
                break;
            case Message::kContinue: is_stopped_ = false; break;
        }
    }

    void take_period() {
        if (!browser_) return;
        auto status = shared_.tray.status();
        FileRange journal(shared_.tray, 0, status ? status->size : 0);
        if (Result<Stretch> period = read_stretch(journal)) {
            browser_->add_period(*std::move(period));
        } else {
            note("some samples are left out: " + period.error().message);
        }
        std::ignore = shared_.tray.truncate(0);
    }

    void read_keys() {
        while (switchboard_.screen() != nullptr && wanted_use() == Use::kView) {
            std::optional<Key> key = switchboard_.screen()->next_key();
            if (!key) return;
            needs_drawing_ = true;
            Browser::Action action = browser_->press(*key);
            if (action == Browser::Action::kQuit) close();
            if (action == Browser::Action::kSave)
                browser_->tell(saver_.start(browser_->shown_profile()));
            if (action == Browser::Action::kShowCommand) show_command();
        }
    }

    void show_command() {
        shows_command_ = true;
        if (std::exchange(has_explained_return_, true)) return;
        // Before the held output, whose last line may be a prompt.
        switchboard_.take_back();
        print("Ctrl-T returns to the view");
    }

    void draw() {
        Screen* screen = switchboard_.screen();
        if (screen == nullptr || !browser_) return;
        // A command that writes all the time must not cause a page for each write.
        Nanoseconds now = monotonic_now();
        if (uint64_t held = shared_.stand_in.held_size();
            held != told_output_ && now - drawn_at_ >= kLookEvery) {
            browser_->set_held_output(told_output_ = held);
            needs_drawing_ = true;
        }
        if (!std::exchange(needs_drawing_, false) && !screen->is_blank()) return;
        screen->draw(browser_->lay_out(screen->size()));
        drawn_at_ = now;
    }

    void note(std::string message, bool is_printed = true) {
        constexpr size_t kMostUnprinted = 1000;
        if (is_printed && unprinted_.size() < kMostUnprinted) unprinted_.push_back(message);
        if (browser_) browser_->add_note(std::move(message));
        needs_drawing_ = true;
    }

    void print_notes() {
        for (const std::string& message : std::exchange(unprinted_, {})) print(message);
    }

    void print(std::string_view message) const {
        // While the command has the terminal, that adds no carriage return by itself.
        shared_.terminal.write(as_bytes(format("sonde: {}\r\n", printable(message))));
    }

    void close() {
        if (!browser_) return;
        browser_.reset();
        std::ignore = open_sign_.write(as_bytes("."));
        open_sign_ = {};
    }

    Shared& shared_;
    int socket_;
    File open_sign_;
    Switchboard switchboard_;
    /// Nothing once the view has closed.
    std::optional<Browser> browser_;
    Saver saver_;
    /// Messages that wait until the view no longer covers the terminal.
    std::vector<std::string> unprinted_;
    bool has_begun_ = false;
    bool has_ended_ = false;
    bool is_stopped_ = false;
    bool shows_command_ = false;
    bool has_explained_return_ = false;
    bool needs_drawing_ = false;
    Nanoseconds drawn_at_ = 0;
    uint64_t told_output_ = 0;
};

/// Processes that outlive Sonde would lose their output, so a child passes it on until they close
/// the stand-in.
void serve_stragglers(Shared& shared, int socket) {
    Switchboard switchboard(shared.terminal, shared.stand_in);
    switchboard.wait({}, 0);
    switchboard.give_to(Use::kNobody);
    if (shared.stand_in.descriptor() < 0 || switchboard.has_hung_up() || ::fork() != 0) ::_exit(0);
    ::close(socket);
    sigset_t ending{};
    ::sigaddset(&ending, SIGTERM);
    ::sigprocmask(SIG_UNBLOCK, &ending, nullptr);
    while (shared.stand_in.descriptor() >= 0 && !switchboard.has_hung_up()) {
        switchboard.wait({}, 3600 * kSecond);
        switchboard.give_to(Use::kNobody);
    }
}

}  // namespace

void run_view(Shared& shared, int socket, File open_sign) {
    View(shared, socket, std::move(open_sign)).run();
    serve_stragglers(shared, socket);
}

}  // namespace sonde::top
