#include <unistd.h>

#include "base/clock.hpp"
#include "trace/system.hpp"

namespace sonde::trace {

std::vector<std::string> routes_to(const MappedFile& file, const std::string& path) {
    // Only root may follow map_files. For others, `exe` still reaches a deleted program.
    return {format("/proc/{}/map_files/{:x}-{:x}", file.pid, file.start, file.start + file.size),
            format("/proc/{}/root{}", file.pid, path), path, format("/proc/{}/exe", file.pid)};
}

std::vector<MappedFile> parse_mappings(std::string_view text) {
    std::vector<MappedFile> files;
    while (!text.empty()) {
        std::string_view line = take_until(text, '\n');
        auto start = parse_number(take_until(line, '-'), 16);
        auto end = parse_number(take_word(line), 16);
        bool executable = take_word(line).find('x') != std::string_view::npos;
        auto offset = parse_number(take_word(line), 16);
        take_word(line);  // Device.
        auto inode = parse_number(take_word(line));
        if (!executable || !start || !end || !offset || !inode || *end <= *start) continue;
        line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
        files.push_back({.start = *start,
                         .size = *end - *start,
                         .offset = FileOffset{*offset},
                         .path = std::string(line),
                         .inode = *inode});
    }
    return files;
}

std::vector<MappedFile> scan_mappings(uint32_t pid) {
    auto text = read_system_file(format("/proc/{}/maps", pid));
    if (!text) return {};
    std::vector<MappedFile> files = parse_mappings(*text);
    for (MappedFile& file : files) {
        file.pid = pid;
        file.wall_time = wall_now();
    }
    return files;
}

size_t descriptor_limit() { return static_cast<size_t>(::sysconf(_SC_OPEN_MAX)); }

std::string thread_name(uint32_t pid, uint32_t tid) {
    auto text = read_system_file(format("/proc/{}/task/{}/comm", pid, tid));
    return text && !text->empty() ? text->substr(0, text->size() - 1) : "";
}

}  // namespace sonde::trace
