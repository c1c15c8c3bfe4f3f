#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "base/checksum.hpp"
#include "base/hash_map.hpp"
#include "base/replacement.hpp"
#include "symbols/cache.hpp"

namespace sonde::symbols {
namespace {

/// Creates the missing folders of `path`, but none inside a folder of another user's: under sudo,
/// HOME may still be theirs.
bool make_folders(const std::string& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) == 0)
        return status.st_uid == ::geteuid() || (status.st_mode & S_ISVTX) != 0;
    std::string parent(folder_name(path));
    return parent != path && make_folders(parent) &&
           (::mkdir(path.c_str(), 0700) == 0 || errno == EEXIST);
}

bool is_private(const std::string& path) {
    struct stat status{};
    return ::lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == ::geteuid() && (status.st_mode & 0077) == 0;
}

}  // namespace

std::string private_folder(std::string folder) {
    return !folder.empty() && make_folders(folder) && is_private(folder) ? std::move(folder) : "";
}

std::string cache_folder(std::string_view name) {
    if (const char* chosen = ::secure_getenv("SONDE_CACHE_DIR"))
        return *chosen != 0 ? format("{}/{}", chosen, name) : "";
    if (const char* caches = ::secure_getenv("XDG_CACHE_HOME"); caches != nullptr && *caches == '/')
        return format("{}/sonde/{}", caches, name);
    const char* home = ::secure_getenv("HOME");
    return home != nullptr && *home == '/' ? format("{}/.cache/sonde/{}", home, name) : "";
}

Cache::Cache(std::string folder, uint64_t capacity)
    : folder_(private_folder(std::move(folder))), capacity_(capacity) {}

std::string Cache::path_for(std::string_view key) const {
    return format("{}/{:016x}", folder_, hash_of(key));
}

// A file is the value's checksum, the key as a block, then the value.
std::optional<Buffer> Cache::load(std::string_view key) const {
    if (folder_.empty()) return std::nullopt;
    auto file = File::open_untrusted(path_for(key));
    auto status = file ? file->status() : file.error();
    if (!status || status->owner != ::geteuid() || status->size > capacity_) return std::nullopt;
    Buffer bytes(status->size);
    if (!file->read_at({}, bytes)) return std::nullopt;
    ByteReader reader(bytes);
    auto sum = reader.read<uint32_t>();
    if (as_text(reader.block()) != key) return std::nullopt;
    bytes.erase(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(reader.position()));
    if (checksum(bytes) != sum) return std::nullopt;
    ::futimens(file->descriptor(), nullptr);
    return bytes;
}

void Cache::store(std::string_view key, Bytes value) const {
    if (folder_.empty() || value.size() > capacity_ / 4) return;
    Buffer header;
    append_fixed(header, checksum(value));
    append_block(header, as_bytes(key));
    std::ignore = replace_file(path_for(key), Durability::kCache, [&](Output& file) -> Result<> {
        SONDE_TRY(file.write(header));
        return file.write(value);
    });
    prune(folder_, capacity_);
}

void prune(const std::string& folder, uint64_t capacity) {
    namespace fs = std::filesystem;
    std::vector<std::tuple<fs::file_time_type, uint64_t, std::string>> files;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, error)) {
        uint64_t size = entry.file_size(error);
        // Counting a block at least bounds the number of files too.
        if (!error)
            files.emplace_back(entry.last_write_time(error), std::max(size, 16 * kKiB),
                               entry.path().string());
    }
    std::ranges::sort(files, std::greater{});
    uint64_t kept = 0;
    for (const auto& [time, size, path] : files) {
        kept += size;
        if (kept > capacity) remove_file(path);
    }
}

}  // namespace sonde::symbols
