#include "os/process/container.hpp"

#include "os/environment.hpp"
#include "os/files/file.hpp"

namespace sonde::os {

std::string find_container_id(std::string_view text) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    constexpr size_t kWhole = 64;
    constexpr size_t kShort = 12;
    std::string_view found;
    while (!text.empty()) {
        size_t size = std::min(text.find_first_not_of(kDigits), text.size());
        if (size == kWhole) found = text.substr(0, kShort);
        text.remove_prefix(std::min(size + 1, text.size()));
    }
    return std::string(found);
}

std::optional<std::string> container_of(uint32_t pid) {
    auto groups = read_system_file(format("/proc/{}/cgroup", pid));
    return groups ? std::optional(find_container_id(*groups)) : std::nullopt;
}

Nanoseconds throttled_time_of(uint32_t pid) {
    auto groups = read_system_file(format("/proc/{}/cgroup", pid));
    Nanoseconds total = 0;
    for (std::string_view lines = groups ? std::string_view(*groups) : ""; !lines.empty();) {
        std::string_view path = take_until(lines, '\n');
        take_until(path, ':');
        // Version 2 lists no controllers.
        std::string_view controllers = take_until(path, ':');
        if (!controllers.empty() && controllers != "cpu" && controllers != "cpu,cpuacct") continue;
        // In a container, the mount may show only the lower part of the path.
        for (;; path = path.substr(0, path.rfind('/'))) {
            auto text = read_system_file(format("/sys/fs/cgroup/{}{}/cpu.stat", controllers, path));
            for (std::string_view rest = text ? std::string_view(*text) : ""; !rest.empty();) {
                std::string_view key = take_word(rest);
                auto value = static_cast<Nanoseconds>(parse_number(take_word(rest)).value_or(0));
                total += key == "throttled_usec"   ? 1000 * value
                         : key == "throttled_time" ? value
                                                   : 0;
            }
            if (path.size() <= 1 || !path.starts_with('/')) break;
        }
    }
    return total;
}

std::string own_container() {
    std::string id = container_of(own_process_id()).value_or("");
    // A cgroup namespace hides the id. Docker and Podman show it in the source of a mount.
    auto mounts = id.empty() ? read_system_file("/proc/self/mountinfo") : Error{};
    for (std::string_view lines = mounts ? std::string_view(*mounts) : ""; !lines.empty();) {
        std::string_view line = take_until(lines, '\n');
        if (line.find(" /etc/hostname ") != std::string_view::npos &&
            line.find("containers/") != std::string_view::npos)
            id = find_container_id(line);
    }
    return id;
}

}  // namespace sonde::os
