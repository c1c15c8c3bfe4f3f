#include "lib/stub/proc_environment.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/stub/libc.hpp"

namespace sonde::stub {

void hide_from_proc(std::string_view strings) noexcept {
    std::array<char, 1280> buffer{};
    OpenFile file(AT_FDCWD, "/proc/self/stat", O_RDONLY);
    std::string_view text(buffer.data(), file ? file.read_at(0, buffer.data(), buffer.size()) : 0);
    // By their numbers in proc_pid_stat(5). The second, the name, may hold any character.
    std::array<uint64_t, 52> fields{};
    size_t end_of_name = text.size();
    while (end_of_name > 0 && text[end_of_name - 1] != ')') end_of_name--;
    size_t field = 2;
    for (char letter : after(text, end_of_name)) {
        if (letter == ' ' && ++field == fields.size()) break;
        if (letter >= '0' && letter <= '9')
            fields[field] = fields[field] * 10 + static_cast<uint64_t>(letter - '0');
    }
    // The kernel lets any process set these, but only all at once.
    prctl_mm_map map{.start_code = fields[26],
                     .end_code = fields[27],
                     .start_data = fields[45],
                     .end_data = fields[46],
                     .start_brk = fields[47],
                     .brk = static_cast<uint64_t>(system_call(SYS_brk, 0)),
                     .start_stack = fields[28],
                     .arg_start = fields[48],
                     .arg_end = fields[49],
                     .env_start = fields[50],
                     .env_end = reinterpret_cast<Address>(strings.data()),
                     .exe_fd = UINT32_MAX};
    if (fields[51] == map.env_end + strings.size())
        system_call(SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, &map, sizeof map, 0);
}

}  // namespace sonde::stub
