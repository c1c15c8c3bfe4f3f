#include "app/cli/console.hpp"

#include "os/clock.hpp"
#include "os/environment.hpp"

namespace sonde::cli {

void fit_to(Stream stream, formats::TextOptions& options) {
    if (!takes_escapes(stream)) return;
    options.color = environment_variable("NO_COLOR").empty();
    // Who asks for full names does not want them cut.
    if (!options.full_names) options.width = width_of(stream);
}

void Console::clear() {
    if (line_open_.exchange(false)) print_error("\r\x1b[K");
}

Result<> Console::write(Bytes bytes) {
    clear();
    print_error(as_text(bytes));
    return {};
}

void Console::note(std::string_view message) {
    clear();
    print_error(format("sonde: {}\n", printable(message)));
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
        print_error(format("\r\x1b[Ksonde: {}...{}", task, share));
        line_open_ = true;
        task_ = task;
    } else if (is_new && now - busy_since_ >= 3 * kSecond) {
        // A log gets one line for each long task.
        note(format("{}...", task));
        task_ = task;
    }
}

}  // namespace sonde::cli
