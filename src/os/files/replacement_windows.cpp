#include <cerrno>

#include "os/files/paths.hpp"
#include "os/files/replacement.hpp"
#include "os/random.hpp"
#include "os/windows.hpp"

namespace sonde {

using namespace windows;

namespace {

bool is_device(const std::string& path) { return long_path(path).starts_with(LR"(\\.\)"); }

/// Where links lead, if the file there may be replaced.
Result<std::string> examine(const std::string& path) {
    if (is_folder(path)) return fail("cannot write {}: it is a folder", path);
    Handle old = own(::CreateFileW(long_path(path).c_str(), GENERIC_WRITE | DELETE, kShareAll,
                                   nullptr, OPEN_EXISTING, 0, nullptr));
    if (!old)
        return ::GetLastError() == ERROR_FILE_NOT_FOUND ? Result(path) : failed("write", path);
    std::string target = resolved_path(File(std::move(old), path));
    return target.empty() ? path : target;
}

/// A new file in the folder of `target`. Its errors speak of `shown`.
Result<File> create_beside(const std::string& target, const std::string& shown, std::string& name) {
    SONDE_ASSIGN(std::string random, random_name(6));
    name = join_path(folder_name(target), format(".sonde-{}.tmp", random));
    Handle handle = own(::CreateFileW(long_path(name).c_str(), GENERIC_WRITE, kShareAll, nullptr,
                                      CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr));
    if (!handle) return failed("write", shown);
    return File(std::move(handle), shown);
}

}  // namespace

FileVersion version_of(const std::string& path) {
    auto file = is_device(path) ? Error{} : File::open(path);
    auto status = file ? file->status() : file.error();
    return status ? FileVersion{status->inode, status->size, status->modified} : FileVersion{};
}

std::optional<Redirection> redirection_of(const std::string& /*path*/) { return std::nullopt; }

Result<> replace_file(const std::string& path, const ReplaceOptions& options,
                      const std::function<Result<>(Output&)>& write) {
    if (is_device(path)) {
        File file(own(::CreateFileW(long_path(path).c_str(), GENERIC_WRITE, kShareAll, nullptr,
                                    OPEN_EXISTING, kAnonymously, nullptr)),
                  path);
        return file.descriptor() >= 0 ? write(file) : failed("write", path);
    }
    SONDE_ASSIGN(std::string target, examine(path));
    std::string temporary;
    SONDE_ASSIGN(File file, create_beside(target, path, temporary));
    Result<> status = write(file);
    if (status && options.durability == Durability::kSynced) status = file.sync();
    file = {};
    if (status && options.replaces_only && file_size(target) &&
        version_of(target) != options.replaces_only)
        status = system_error("cannot write " + path, EEXIST);
    if (status) status = rename_file(temporary, target);
    if (!status) remove_file(temporary);
    return status;
}

Result<> check_replaceable(const std::string& path) {
    if (is_device(path)) return {};
    SONDE_ASSIGN(std::string target, examine(path));
    std::string temporary;
    SONDE_TRY(create_beside(target, path, temporary));
    remove_file(temporary);
    return {};
}

}  // namespace sonde
