#include "tracking/system_windows.hpp"
#include "object/pe/pe.hpp"
#include "os/clock.hpp"
#include "os/process/win32.hpp"
#include "tracking/system.hpp"

// It needs windows.h first.
#include <psapi.h>

namespace sonde::tracking {

using namespace windows;

std::optional<MappedFile> image_at(HANDLE process, Address base) {
    std::array<uint8_t, 4 * kKiB> headers;
    auto stamp =
        os::read_memory(process, base, headers) ? object::stamp_of_pe(headers) : std::nullopt;
    if (!stamp) return std::nullopt;
    return MappedFile{.start = base,
                      .size = stamp->size,
                      .inode = stamp->digest,
                      .image_kind = object::Kind::kPe};
}

std::vector<std::string> candidate_paths(const MappedFile& /*file*/, const std::string& path) {
    // A running program has been there already.
    trust_place(path);
    return {path};
}

std::vector<MappedFile> scan_mappings(uint32_t pid) {
    constexpr DWORD kExecutable =
        PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
    Handle process = own(::OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ, FALSE, pid));
    std::vector<MappedFile> files;
    MEMORY_BASIC_INFORMATION region{};
    // Not the loader's list, which is not there at first, and changes while it is read.
    for (Address next = 0;
         ::VirtualQueryEx(native(process), pointer_to(next), &region, sizeof region) != 0;) {
        Address start = std::exchange(next, address_of(region.BaseAddress) + region.RegionSize);
        if (region.State != MEM_COMMIT) continue;
        bool begins_image = region.Type == MEM_IMAGE && region.AllocationBase == pointer_to(start);
        if (auto image = begins_image ? image_at(native(process), start) : std::nullopt) {
            image->path = plain_path(narrow(text_from([&](wchar_t* buffer, DWORD size) {
                DWORD length =
                    ::GetMappedFileNameW(native(process), pointer_to(start), buffer, size);
                return length + 1 >= size ? size : length;
            })));
            next = std::max(next, start + image->size);
            files.push_back(*std::move(image));
        } else if (region.Type != MEM_IMAGE && (region.Protect & kExecutable) != 0) {
            files.push_back({.start = start, .size = next - start});
        }
    }
    for (MappedFile& file : files) file.pid = pid;
    return files;
}

std::vector<MappedFile> scan_process(uint32_t pid) { return scan_mappings(pid); }

bool is_on_another_device(const object::Source& /*source*/, const MappedFile& /*file*/) {
    return false;
}

bool maps_file(uint32_t /*pid*/, Address /*start*/, Address /*end*/, std::string_view /*path*/) {
    return true;
}

Bytes read_code(uint32_t /*pid*/, Address /*start*/, std::span<uint8_t> /*buffer*/) { return {}; }

size_t descriptor_limit() { return size_t{1} << 20; }

std::string thread_name(uint32_t pid, uint32_t tid) {
    std::string name =
        os::name_of_thread(native(own(::OpenThread(THREAD_QUERY_LIMITED_INFORMATION, FALSE, tid))));
    if (!name.empty()) return name;
    Handle process = own(::OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid));
    return process ? os::name_of_process(native(process)) : "";
}

}  // namespace sonde::tracking
