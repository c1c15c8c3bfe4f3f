#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "engines/timer/debugger.hpp"
#include "support.hpp"

namespace sonde::engines::timer {
namespace {

/// A shell that waits for a line, and then becomes `cat`, which waits for more.
class ShellThatExecs {
public:
    ShellThatExecs() {
        std::array<int, 2> ends{};
        if (::pipe(ends.data()) != 0) throw std::runtime_error("no pipe");
        pid_ = ::fork();
        if (pid_ == 0) {
            ::dup2(ends[0], STDIN_FILENO);
            ::close(ends[1]);
            ::execlp("sh", "sh", "-c", "read line; exec cat", nullptr);
            ::_exit(1);
        }
        ::close(ends[0]);
        input_ = ends[1];
    }
    ~ShellThatExecs() {
        ::close(input_);
        ::waitpid(pid_, nullptr, 0);
    }

    debugger::ThreadId id() const {
        return {static_cast<uint32_t>(pid_), static_cast<uint32_t>(pid_)};
    }
    void exec() const { ASSERT_EQ(::write(input_, "\n", 1), 1); }
    debugger::Position await_reading(TimerDebugger& debugger, std::string_view name) const {
        for (;; std::this_thread::yield()) {
            auto status = debugger.status(id());
            auto wait = debugger.peek(id());
            if (status && status->name == name && wait &&
                Tracees::is_harmless_to_interrupt(id(), *wait, debugger))
                return *wait;
        }
    }

private:
    pid_t pid_ = 0;
    int input_ = -1;
};

int count_stops(TimerDebugger& debugger) {
    int count = 0;
    debugger.drive([&] {
        do {
            for (; auto stop = debugger.next_stop(); count++) debugger.resume(*stop);
        } while (debugger.stopping_count() != 0);
    });
    return count;
}

// The new program might not survive being traced, as one with LeakSanitizer does not.
TEST(TimerDebugger, DoesNotTraceAProgramThatBeganAfterTheRequest) {
    ShellThatExecs shell;
    auto debugger = test::must(TimerDebugger::create(false));
    debugger->follow(shell.id().pid, true);
    test::must(debugger->request_stop_in_wait(shell.id(), shell.await_reading(*debugger, "sh")));
    shell.exec();
    debugger::Position wait = shell.await_reading(*debugger, "cat");
    EXPECT_EQ(count_stops(*debugger), 0);

    // A request for the new program itself is granted, once the failure has been reported.
    EXPECT_FALSE(debugger->request_stop_in_wait(shell.id(), wait));
    while (count_stops(*debugger) == 0)
        std::ignore = debugger->request_stop_in_wait(shell.id(), wait);
}

}  // namespace
}  // namespace sonde::engines::timer
