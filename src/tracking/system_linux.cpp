#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "os/clock.hpp"
#include "os/process/tasks.hpp"
#include "tracking/system.hpp"

namespace sonde::tracking {

namespace {

/// Our own pid may name another process in a /proc of another namespace, and its folder shows no
/// mappings once the main thread has exited.
std::string folder_of(uint32_t pid, std::string_view own = "thread-self") {
    return pid == static_cast<uint32_t>(::getpid()) ? format("/proc/{}", own)
                                                    : format("/proc/{}", pid);
}

}  // namespace

std::vector<std::string> candidate_paths(const MappedFile& file, const std::string& path) {
    // Only root may follow map_files. For others, `exe` still reaches a deleted program.
    return {format("{}/map_files/{:x}-{:x}", folder_of(file.pid, "self"), file.start,
                   file.start + file.size),
            format("{}/root{}", folder_of(file.pid), path), path, folder_of(file.pid) + "/exe"};
}

bool is_on_another_device(const object::Source& source, const MappedFile& file) {
    uint64_t device = makedev(file.device_major, file.device_minor);
    if (device == 0 || device == source.status().device) return false;
    // These give stat one device, and mappings another.
    constexpr std::array<uint32_t, 3> kTwoFaced{OVERLAYFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                                0xca451a4e /* bcachefs */};
    struct statfs system{};
    return ::fstatfs(source.file()->descriptor(), &system) == 0 &&
           std::ranges::count(kTwoFaced, static_cast<uint32_t>(system.f_type)) == 0;
}

std::vector<MappedFile> parse_mappings(std::string_view text) {
    std::vector<MappedFile> files;
    while (!text.empty()) {
        std::string_view line = take_until(text, '\n');
        auto start = parse_number(take_until(line, '-'), 16);
        auto end = parse_number(take_word(line), 16);
        bool executable = take_word(line).find('x') != std::string_view::npos;
        auto offset = parse_number(take_word(line), 16);
        std::string_view device = take_word(line);
        auto device_major =
            static_cast<uint32_t>(parse_number(take_until(device, ':'), 16).value_or(0));
        auto device_minor = static_cast<uint32_t>(parse_number(device, 16).value_or(0));
        auto inode = parse_number(take_word(line));
        if (!start || !end || !offset || !inode || *end <= *start) continue;
        line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
        if (!executable && !is_side_file(line)) continue;
        files.push_back({.start = *start,
                         .size = *end - *start,
                         .offset = FileOffset{*offset},
                         .path = std::string(line),
                         .inode = *inode,
                         .device_major = device_major,
                         .device_minor = device_minor});
    }
    return files;
}

std::vector<MappedFile> scan_mappings(uint32_t pid) {
    auto text = read_system_file(folder_of(pid) + "/maps");
    if (!text) return {};
    std::vector<MappedFile> files = parse_mappings(*text);
    for (MappedFile& file : files) {
        file.pid = pid;
        file.wall_time = wall_now();
    }
    return files;
}

std::vector<MappedFile> scan_process(uint32_t pid) {
    std::vector<MappedFile> files = scan_mappings(pid);
    if (!files.empty()) return files;
    std::vector<uint32_t> threads = os::threads_of(pid);
    std::erase(threads, pid);
    return threads.empty() ? files : scan_mappings(threads.front());
}

size_t descriptor_limit() { return static_cast<size_t>(::sysconf(_SC_OPEN_MAX)); }

std::string thread_name(uint32_t pid, uint32_t tid) {
    auto text = read_system_file(format("{}/task/{}/comm", folder_of(pid, "self"), tid));
    return text && !text->empty() ? text->substr(0, text->size() - 1) : "";
}

}  // namespace sonde::tracking
