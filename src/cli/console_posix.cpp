#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "base/clock.hpp"
#include "base/environment.hpp"
#include "cli/console.hpp"

namespace sonde::cli {
namespace {

bool takes_escapes(Stream stream) {
    return is_terminal(stream) && environment_variable("TERM") != "dumb";
}

/// There is nowhere left to report a failure to.
void print(std::string_view text) {
    std::ignore = std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace

bool is_terminal(Stream stream) { return ::isatty(raw(stream)) != 0; }

void fit_to(Stream stream, formats::TextOptions& options) {
    if (!takes_escapes(stream)) return;
    options.color = environment_variable("NO_COLOR").empty();
    winsize size{};
    if (::ioctl(raw(stream), TIOCGWINSZ, &size) == 0) options.width = size.ws_col;
}

void Console::clear() {
    if (std::exchange(line_open_, false)) print("\r\x1b[K");
}

Result<> Console::write(Bytes bytes) {
    clear();
    print(as_text(bytes));
    return {};
}

void Console::note(std::string_view message) {
    clear();
    print(format("sonde: {}\n", printable(message)));
}

int Console::fail(std::string_view message, int status) {
    note(message);
    return status;
}

void Console::progress(std::string_view task, uint64_t done, uint64_t total) {
    Nanoseconds now = monotonic_now();
    if (busy_since_ == 0) busy_since_ = now;
    bool is_new = task != task_;
    if (now - busy_since_ < kSecond / 2 || (!is_new && now - last_shown_ < kSecond / 10)) return;
    last_shown_ = now;
    if (takes_escapes(Stream::kError)) {
        std::string share = total == 0 ? "" : format(" {}%", std::min(done, total) * 100 / total);
        print(format("\r\x1b[Ksonde: {}...{}", task, share));
        line_open_ = true;
        task_ = task;
    } else if (is_new && now - busy_since_ >= 3 * kSecond) {
        // A log gets one line for each long task.
        note(format("{}...", task));
        task_ = task;
    }
}

}  // namespace sonde::cli
