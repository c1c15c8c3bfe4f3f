#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <climits>

#include "os/clock.hpp"
#include "os/process/tasks.hpp"
#include "tracking/copied_code.hpp"
#include "tracking/modules.hpp"
#include "tracking/system.hpp"

namespace sonde::tracking {

namespace {

/// Our own pid may name another process in a /proc of another namespace, and its folder shows no
/// mappings once the main thread has exited.
std::string folder_of(uint32_t pid, std::string_view own = "thread-self") {
    return pid == static_cast<uint32_t>(::getpid()) ? format("/proc/{}", own)
                                                    : format("/proc/{}", pid);
}

struct MapsLine {
    MappedFile file;
    bool is_executable = false;
    bool is_private = false;
};

std::optional<MapsLine> parse_maps_line(std::string_view line) {
    auto start = parse_number(take_until(line, '-'), 16);
    auto end = parse_number(take_word(line), 16);
    std::string_view rights = take_word(line);
    auto offset = parse_number(take_word(line), 16);
    std::string_view device = take_word(line);
    auto major = static_cast<uint32_t>(parse_number(take_until(device, ':'), 16).value_or(0));
    auto minor = static_cast<uint32_t>(parse_number(device, 16).value_or(0));
    auto inode = parse_number(take_word(line));
    if (!start || !end || !offset || !inode || *end <= *start) return std::nullopt;
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    return MapsLine{{.start = *start,
                     .size = *end - *start,
                     .offset = FileOffset{*offset},
                     .path = std::string(line),
                     .inode = *inode,
                     .device_major = major,
                     .device_minor = minor},
                    rights.find('x') != std::string_view::npos,
                    rights.ends_with('p')};
}

/// With a `pid`, it also looks into that process for copies of code.
std::vector<MappedFile> mappings_in(std::string_view text, uint32_t pid) {
    // The segments of one binary are at most this far apart.
    constexpr uint64_t kLargestHole = 2 * kMiB;
    Nanoseconds now = wall_now();
    auto next_line = [&]() -> std::optional<MapsLine> {
        while (!text.empty()) {
            auto line = parse_maps_line(take_until(text, '\n'));
            if (!line) continue;
            line->file.pid = pid;
            line->file.wall_time = now;
            return line;
        }
        return std::nullopt;
    };
    auto copy_of = [&](const MappedFile& file, const std::optional<MapsLine>& other) {
        const MappedFile* near =
            other && other->is_private && other->file.inode != 0 ? &other->file : nullptr;
        // A copy may be in a file of huge pages, which is not a binary either.
        bool may_be_copy = pid != 0 && near != nullptr && near->inode != file.inode &&
                           (has_no_file(file) || file.path.ends_with(" (deleted)")) &&
                           std::min(file.start - (near->start + near->size),
                                    near->start - (file.start + file.size)) <= kLargestHole;
        return may_be_copy ? recognize_copy(file, *near) : std::nullopt;
    };
    std::vector<MappedFile> files;
    std::optional<MapsLine> before;
    for (std::optional<MapsLine> line = next_line(); line;) {
        std::optional<MapsLine> after = next_line();
        if (line->is_executable) {
            auto copy = copy_of(line->file, before);
            if (!copy) copy = copy_of(line->file, after);
            files.push_back(copy ? *std::move(copy) : line->file);
        } else if (is_side_file(line->file.path)) {
            files.push_back(line->file);
        }
        before = std::exchange(line, std::move(after));
    }
    return files;
}

}  // namespace

std::vector<std::string> candidate_paths(const MappedFile& file, const std::string& path) {
    if (os::is_gone(file.pid)) return {path};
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

std::vector<MappedFile> parse_mappings(std::string_view text) { return mappings_in(text, 0); }

std::vector<MappedFile> scan_mappings(uint32_t pid) {
    auto text = read_system_file(folder_of(pid) + "/maps");
    return text ? mappings_in(*text, pid) : std::vector<MappedFile>();
}

std::vector<MappedFile> scan_process(uint32_t pid) {
    std::vector<MappedFile> files = scan_mappings(pid);
    if (!files.empty()) return files;
    std::vector<uint32_t> threads = os::threads_of(pid);
    std::erase(threads, pid);
    return threads.empty() ? files : scan_mappings(threads.front());
}

bool maps_file(uint32_t pid, Address start, Address end, std::string_view path) {
    if (os::is_gone(pid)) return false;
    std::string link = format("{}/map_files/{:x}-{:x}", folder_of(pid, "self"), start, end);
    std::array<char, PATH_MAX> text;
    ssize_t size = ::readlinkat(AT_FDCWD, link.c_str(), text.data(), text.size());
    return size > 0 && without_deleted_mark({text.data(), static_cast<size_t>(size)}) == path;
}

Bytes read_code(uint32_t pid, Address start, std::span<uint8_t> buffer) {
    // Not process_vm_readv, which the seccomp filter of the library's host may forbid.
    Handle memory(::open((folder_of(pid) + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
    ssize_t size =
        memory ? ::pread(memory.get(), buffer.data(), buffer.size(), static_cast<off_t>(start)) : 0;
    return buffer.first(static_cast<size_t>(std::max<ssize_t>(size, 0)));
}

size_t descriptor_limit() { return static_cast<size_t>(::sysconf(_SC_OPEN_MAX)); }

std::string thread_name(uint32_t pid, uint32_t tid) {
    auto text = read_system_file(format("{}/task/{}/comm", folder_of(pid, "self"), tid));
    return text && !text->empty() ? text->substr(0, text->size() - 1) : "";
}

}  // namespace sonde::tracking
