#include "symbols/cache.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "base/checksum.hpp"
#include "base/hash_map.hpp"
#include "base/paths.hpp"
#include "base/replacement.hpp"

namespace sonde::symbols {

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
    if (!status || status->size > capacity_ || !claim_entry(*file)) return std::nullopt;
    Buffer bytes(status->size);
    if (!file->read_at({}, bytes)) return std::nullopt;
    ByteReader reader(bytes);
    auto sum = reader.read<uint32_t>();
    if (as_text(reader.block()) != key) return std::nullopt;
    bytes.erase(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(reader.position()));
    if (checksum(bytes) != sum) return std::nullopt;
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
    std::vector<std::tuple<Nanoseconds, uint64_t, std::string>> files;
    walk_folder(folder, SIZE_MAX, [&](const std::string& path) {
        auto file = File::open_untrusted(path);
        // Counting a block at least bounds the number of files too.
        if (auto status = file ? file->status() : file.error())
            files.emplace_back(status->modified, std::max(status->size, 16 * kKiB), path);
        return true;
    });
    std::ranges::sort(files, std::greater{});
    uint64_t kept = 0;
    for (const auto& [time, size, path] : files) {
        kept += size;
        if (kept > capacity) remove_file(path);
    }
}

}  // namespace sonde::symbols
