#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include <ctime>

#include "import/perf_data/binaries.hpp"
#include "import/perf_data/record_clock.hpp"
#include "os/clock.hpp"

namespace sonde::perf_data {

using object::Elf;

namespace {

/// The time of the last change of any kind cannot be set back, but it also moves when perf links a
/// binary into its cache.
bool is_older(const Elf& elf, Nanoseconds time) {
    const FileStatus& status = elf.source().status();
    struct stat now{};
    return status.changed <= time ||
           (status.modified <= time && ::fstat(elf.source().file()->descriptor(), &now) == 0 &&
            now.st_nlink > 1);
}

}  // namespace

Binaries::Binaries(const Header& header, const Options& options,
                   std::optional<Nanoseconds> written_at)
    : header_(header),
      options_(options),
      is_stream_(!written_at),
      written_at_(written_at.value_or(wall_now())) {}

/// A time since 1970. A file that has changed after it is not the one that the record maps. The
/// time of perf.data is not enough, since a stream has none, and a copy has a later one.
Nanoseconds Binaries::latest_time_of_mapping() {
    const perf_event_attr& first = header_.events[0].attributes;
    if ((first.sample_type & PERF_SAMPLE_TIME) == 0) return is_stream_ ? 0 : written_at_;
    if (!std::exchange(has_read_clock_, true)) {
        auto now = read_record_clock(first, options_.may_open_events && options_.may_open_events());
        // The monotonic clock is near the scheduler's, and a stream has nothing better.
        if (now || is_stream_) clock_offset_ = wall_now() - now.value_or(monotonic_now());
    }
    std::optional<Nanoseconds> offset = header_.clock_offset ? header_.clock_offset : clock_offset_;
    if (!offset) return written_at_;
    Nanoseconds mapped_at = profile::bounded(profile::bounded(*offset) + time_);
    // The time of day is steered, and the records' clock may not be.
    constexpr Nanoseconds kDrift = 10'000;
    Nanoseconds age = wall_now() - mapped_at;
    if (age >= -kSecond)
        return std::min(written_at_,
                        mapped_at + kMillisecond + std::max<Nanoseconds>(age, 0) / kDrift);
    // The record is from another boot.
    return is_stream_ ? 0 : written_at_;
}

bool Binaries::has_inode_of(const File& file, const tracking::MappedFile& mapped) {
    // Overlay file systems put a number of their own in the upper half.
    auto status = file.status();
    if (!status || static_cast<uint32_t>(status->inode) != static_cast<uint32_t>(mapped.inode))
        return false;
    // A linker deletes its output first, and the new file often gets the same inode.
    unsigned long generation = 0;
    return mapped.inode_generation == 0 ||
           ::ioctl(file.descriptor(), FS_IOC_GETVERSION, &generation) != 0 ||
           static_cast<uint32_t>(generation) == static_cast<uint32_t>(mapped.inode_generation);
}

bool Binaries::is_from_this_boot() const {
    utsname system{};
    timespec uptime{};
    if (::uname(&system) != 0 || ::clock_gettime(CLOCK_BOOTTIME, &uptime) != 0 ||
        written_at_ < wall_now() - (uptime.tv_sec + 1) * kSecond)
        return false;
    // A file that was cut short names no machine.
    if (header_.release.empty()) return has_found_inode_;
    return header_.release == system.release &&
           (header_.host == system.nodename || has_found_inode_);
}

Result<Elf> Binaries::find_by_id(const tracking::MappedFile& file, const std::string& path,
                                 const Buffer& build_id) {
    std::string key = to_hex(build_id) + path;
    if (auto known = failures_.find(key); known != failures_.end()) return known->second;
    auto elf = options_.find_binary ? options_.find_binary(path, build_id)
                                    : object::open_identified(path, {build_id});
    if (!elf) {
        return failures_[key] = fail(
                   "no file has its build id, {}. Give the right one's folder, or the ~/.debug "
                   "of the machine that recorded it, as --symbol-dir",
                   to_hex(build_id));
    }
    // perf reads its table of ids as it exits, from whatever is at each path by then.
    const File* found = elf->source().file();
    const FileStatus& status = elf->source().status();
    if (file.build_id.empty() && found != nullptr && found->path() == path &&
        is_older(*elf, written_at_) &&
        status.device == makedev(file.device_major, file.device_minor) && is_from_this_boot() &&
        !has_inode_of(*found, file))
        return fail(
            "it was replaced during the recording. perf record --buildid-mmap tells the versions "
            "apart");
    return elf;
}

Result<Elf> Binaries::identify(const tracking::MappedFile& file, const std::string& path) {
    Buffer build_id = file.build_id.empty() ? header_.build_id_of(path) : file.build_id;
    // A 32-bit process has a different one.
    if (path == object::kVdsoPath && file.start <= UINT32_MAX)
        return fail("it is a 32-bit process's");
    if (!build_id.empty()) return find_by_id(file, path, build_id);
    if (path == object::kVdsoPath)
        return is_from_this_boot()
                   ? object::open_vdso()
                   : fail("it is another kernel's, and has no build id in perf.data");
    auto elf = Elf::open_isolated(path);
    if (elf && has_inode_of(*elf->source().file(), file) &&
        is_older(*elf, latest_time_of_mapping())) {
        has_found_inode_ = true;
        return elf;
    }
    for (const std::string& folder : options_.symbol_folders) {
        if (auto named = Elf::open_isolated(format("{}/{}", folder, base_name(path)))) return named;
    }
    return fail(
        "it is missing or has changed, and has no build id in perf.data. Give the right one's "
        "folder as --symbol-dir");
}

std::optional<Elf> Binaries::find(const tracking::MappedFile& file, const std::string& path) {
    auto elf = identify(file, path);
    if (elf) return *std::move(elf);
    reasons_[path] = elf.error().message;
    return std::nullopt;
}

std::string Binaries::reason_for(const std::string& path) const {
    auto found = reasons_.find(path);
    return found != reasons_.end() ? found->second : "";
}

}  // namespace sonde::perf_data
