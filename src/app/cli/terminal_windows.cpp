#include "app/cli/terminal.hpp"
#include "os/windows.hpp"

namespace sonde::cli {
namespace {

HANDLE handle_of(Stream stream) {
    return ::GetStdHandle(stream == Stream::kOut ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
}

}  // namespace

bool is_terminal(Stream stream) {
    DWORD mode = 0;
    return ::GetConsoleMode(handle_of(stream), &mode) != 0;
}

bool takes_escapes(Stream stream) {
    // The shell sets its own mode again at its next prompt.
    DWORD mode = 0;
    return ::GetConsoleMode(handle_of(stream), &mode) != 0 &&
           ::SetConsoleMode(handle_of(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

unsigned width_of(Stream stream) {
    CONSOLE_SCREEN_BUFFER_INFO screen{};
    if (::GetConsoleScreenBufferInfo(handle_of(stream), &screen) == 0) return 0;
    return static_cast<unsigned>(screen.srWindow.Right - screen.srWindow.Left + 1);
}

void print_error(std::string_view text) {
    if (auto stream = File::standard_error()) std::ignore = stream->write(as_bytes(text));
}

}  // namespace sonde::cli
