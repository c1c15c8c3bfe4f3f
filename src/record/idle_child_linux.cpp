#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/arguments.hpp"
#include "base/file.hpp"
#include "record/idle_child.hpp"

namespace sonde::record {
namespace {

void rename_child(std::string_view name, std::span<const std::string> command) {
    auto line = read_system_file("/proc/self/cmdline");
    size_t own_size = line ? line->size() : 0;
    auto program = std::ranges::find_if_not(command, is_assignment);
    for (const std::string& word : std::span(program, command.end()))
        own_size -= std::min(own_size, word.size() + 1);
    if (own_size <= name.size()) return;
    std::fill_n(program_invocation_name, own_size, '\0');
    std::ranges::copy(name, program_invocation_name);
}

}  // namespace

void become_idle_child(const char* name, std::span<const std::string> command,
                       std::initializer_list<int> kept) {
    sigset_t all{};
    ::sigfillset(&all);
    ::sigprocmask(SIG_SETMASK, &all, nullptr);
    ::prctl(PR_SET_NAME, name);
    rename_child(name, command);
    auto numbers = list_folder("/proc/self/fd");
    for (const std::string& number : numbers ? *numbers : std::vector<std::string>()) {
        auto descriptor = static_cast<int>(parse_number(number).value_or(0));
        if (std::ranges::count(kept, descriptor) == 0) ::close(descriptor);
    }
}

}  // namespace sonde::record
