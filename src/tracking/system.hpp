#pragma once

#include "tracking/module.hpp"

/// What the operating system can tell about a live process.
namespace sonde::tracking {

/// Paths that may lead to a mapped file, most direct first. Some reach deleted files and other
/// mount namespaces. The caller must check the file's identity, since the pid may have been reused.
std::vector<std::string> candidate_paths(const MappedFile& file, const std::string& path);

/// Whether `source` is certainly not on the mapping's device, and so is another file even if it has
/// the same inode number.
bool is_on_another_device(const object::Source& source, const MappedFile& file);

/// The executable mappings and side files that a thread's process has now. Empty if it is gone.
std::vector<MappedFile> scan_mappings(uint32_t pid);
/// The same, also where the main thread has exited.
std::vector<MappedFile> scan_process(uint32_t pid);
/// Extracts the same mappings from the text of /proc/PID/maps.
std::vector<MappedFile> parse_mappings(std::string_view text);

/// Whether exactly this range is one mapping of the file at `path`. Only Linux can tell; the others
/// say that it is.
bool maps_file(uint32_t pid, Address start, Address end, std::string_view path);
/// Copies up to the first byte that cannot be read, and returns that part. Only Linux gives any.
Bytes read_code(uint32_t pid, Address start, std::span<uint8_t> buffer);

/// Empty if it is gone.
std::string thread_name(uint32_t pid, uint32_t tid);

/// How many files we may hold open.
size_t descriptor_limit();

}  // namespace sonde::tracking
