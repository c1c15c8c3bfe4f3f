#include <algorithm>

#include "os/files/paths.hpp"
#include "os/windows.hpp"

namespace sonde::windows {
namespace {

constexpr std::string_view kLong = R"(\\?\)";
constexpr std::string_view kDevice = R"(\\.\)";

std::string full_path(const std::string& path) {
    std::wstring given = wide(path);
    return narrow(text_from([&](wchar_t* buffer, DWORD size) {
        return ::GetFullPathNameW(given.c_str(), size, buffer, nullptr);
    }));
}

bool remove_prefix(std::string_view& path, std::string_view prefix) {
    bool has_it = to_upper(path.substr(0, prefix.size())) == to_upper(prefix);
    if (has_it) path.remove_prefix(prefix.size());
    return has_it;
}

}  // namespace

std::wstring long_path(const std::string& path) {
    if (path.starts_with(kLong)) return wide(path);
    std::string full = full_path(plain_path(path));
    if (full.empty() || full.starts_with(kLong) || full.starts_with(kDevice)) return wide(full);
    return wide(full.starts_with(R"(\\)") ? format("{}UNC{}", kLong, full.substr(1))
                                          : format("{}{}", kLong, full));
}

std::string plain_path(std::string_view path) {
    if (remove_prefix(path, kLong) || remove_prefix(path, R"(\??\)"))
        return remove_prefix(path, R"(UNC\)") ? format(R"(\\{})", path) : std::string(path);
    if (remove_prefix(path, R"(\Device\Mup\)")) return format(R"(\\{})", path);
    if (remove_prefix(path, R"(\SystemRoot\)"))
        return format(R"({}\{})", narrow(text_from(::GetSystemWindowsDirectoryW)), path);
    DWORD drives = path.starts_with(R"(\Device\)") ? ::GetLogicalDrives() : 0;
    for (std::string drive = "A:"; drives != 0; drives >>= 1, drive[0]++) {
        std::array<wchar_t, MAX_PATH> device{};
        if ((drives & 1) != 0 &&
            ::QueryDosDeviceW(wide(drive).c_str(), device.data(), MAX_PATH) != 0 &&
            remove_prefix(path, narrow(device.data()) + "\\"))
            return format(R"({}\{})", drive, path);
    }
    return std::string(path);
}

std::string path_of(HMODULE module) {
    return plain_path(narrow(text_from(
        [&](wchar_t* buffer, DWORD size) { return ::GetModuleFileNameW(module, buffer, size); })));
}

std::string temporary_folder() {
    return std::string(folder_name(narrow(
        text_from([](wchar_t* buffer, DWORD size) { return ::GetTempPathW(size, buffer); }))));
}

}  // namespace sonde::windows

namespace sonde {

using namespace windows;

namespace {

Result<std::vector<std::string>> find_names(const std::string& folder, std::string_view pattern) {
    WIN32_FIND_DATAW entry{};
    HANDLE search =
        ::FindFirstFileW(wide(join_path(narrow(long_path(folder)), pattern)).c_str(), &entry);
    if (search == INVALID_HANDLE_VALUE) return failed("list", folder);
    std::unique_ptr<void, decltype(&::FindClose)> closer(search, ::FindClose);
    std::vector<std::string> names;
    do {
        if (std::string name = narrow(entry.cFileName); name != "." && name != "..")
            names.push_back(std::move(name));
    } while (::FindNextFileW(search, &entry) != 0);
    return names;
}

/// It may be a folder, and cannot be read.
File open_for_status(const std::string& path) {
    return {own(::CreateFileW(long_path(path).c_str(), 0, kShareAll, nullptr, OPEN_EXISTING,
                              FILE_FLAG_BACKUP_SEMANTICS | kAnonymously, nullptr)),
            path};
}

}  // namespace

bool is_absolute(std::string_view path) {
    bool has_drive = path.find(':') == 1 && path.find_first_of(kSeparators) == 2;
    return has_drive || path.starts_with(R"(\\)") || path.starts_with("//");
}

Result<std::string> working_folder() { return full_path("."); }

std::string resolved_path(const std::string& path) { return resolved_path(open_for_status(path)); }

std::string resolved_path(const File& file) {
    return plain_path(narrow(text_from([&](wchar_t* buffer, DWORD size) {
        return ::GetFinalPathNameByHandleW(native(file.descriptor()), buffer, size, 0);
    })));
}

bool is_folder(const std::string& path) {
    DWORD attributes = ::GetFileAttributesW(long_path(path).c_str());
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
}

bool is_link(const std::string& path) {
    DWORD attributes = ::GetFileAttributesW(long_path(path).c_str());
    return attributes != INVALID_FILE_ATTRIBUTES &&
           (attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0;
}

bool is_same_file(const std::string& first, const std::string& second) {
    auto a = open_for_status(first).status();
    auto b = open_for_status(second).status();
    return a && b && a->inode != 0 && a->device == b->device && a->inode == b->inode;
}

void make_folder(const std::string& path) { ::CreateDirectoryW(long_path(path).c_str(), nullptr); }

Result<std::vector<std::string>> list_folder(const std::string& path) {
    return find_names(path, "*");
}

std::vector<std::string> expand_wildcards(const std::string& pattern) {
    std::string_view last = base_name(pattern);
    if (last.find_first_of("*?") == std::string_view::npos) return {pattern};
    std::string folder = pattern.substr(0, pattern.size() - last.size());
    auto names = find_names(folder.empty() ? "." : folder, last);
    if (!names || names->empty()) return {pattern};
    for (std::string& name : *names) name.insert(0, folder);
    std::ranges::sort(*names);
    return *names;
}

}  // namespace sonde
