#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <tuple>

#include "app/cli/terminal.hpp"
#include "base/units.hpp"
#include "os/environment.hpp"

namespace sonde::cli {

bool is_terminal(Stream stream) { return ::isatty(raw(stream)) != 0; }

bool takes_escapes(Stream stream) {
    return is_terminal(stream) && environment_variable("TERM") != "dumb";
}

unsigned width_of(Stream stream) {
    winsize size{};
    return ::ioctl(raw(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void print_error(std::string_view text) {
    std::ignore = std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace sonde::cli
