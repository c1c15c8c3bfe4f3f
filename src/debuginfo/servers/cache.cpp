#include "debuginfo/servers/cache.hpp"

#include <algorithm>
#include <random>

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "base/checksum.hpp"
#include "base/hash_map.hpp"
#include "os/clock.hpp"
#include "os/files/leftovers.hpp"
#include "os/files/own_files.hpp"
#include "os/files/paths.hpp"
#include "os/files/replacement.hpp"

namespace sonde::debuginfo {

/// Counting this much for each file bounds their number too.
constexpr uint64_t kLeastSize = 16 * kKiB;

namespace {

std::string name_for(std::string_view key) { return format("{:016x}", hash_of(key)); }

/// The folder may hold other files than Sonde's. An entry is named after the key at its start.
bool is_entry(const File& file) {
    FileRange input(file, 0, std::min(file_size(file.path()).value_or(0), 4 * kKiB));
    auto head = read_up_to(input, 4 * kKiB);
    if (!head) return false;
    ByteReader reader(*head);
    reader.read<uint32_t>();
    std::string_view key = as_text(reader.block());
    return reader.ok() && name_for(key) == base_name(file.path());
}

}  // namespace

Cache::Cache(std::string folder, uint64_t capacity)
    : folder_(private_folder(std::move(folder))), capacity_(capacity) {}

std::string Cache::path_for(std::string_view key) const {
    return format("{}/{}", folder_, name_for(key));
}

// A file is the value's checksum, the key as a block, then the value.
std::optional<Buffer> Cache::load(std::string_view key) const {
    if (folder_.empty()) return std::nullopt;
    auto file = open_regular(path_for(key));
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
    std::ignore =
        replace_file(path_for(key), ReplaceOptions{Durability::kCache, File::Access::kOwnerOnly},
                     [&](Output& file) -> Result<> {
                         SONDE_TRY(file.write(header));
                         return file.write(value);
                     });
    // That opens every file, so it is done at random: once for each 32nd of the capacity written.
    std::uniform_int_distribution<uint64_t> draw(0, capacity_ / 32);
    std::minstd_rand random(static_cast<uint32_t>(hash_of(key) + monotonic_now()));
    if (draw(random) <= std::max<uint64_t>(value.size(), kLeastSize)) {
        remove_leftovers(folder_, kDraftLifetime, is_draft_name);
        prune(folder_, capacity_, is_entry);
    }
}

std::vector<std::string> prune(const std::string& folder, uint64_t capacity,
                               const std::function<bool(const File&)>& is_own) {
    std::vector<std::tuple<Nanoseconds, uint64_t, std::string>> files;
    walk_folder(folder, SIZE_MAX, [&](const std::string& path) {
        auto file = open_regular(path);
        if (auto status = file && is_own(*file) ? file->status() : Error{})
            files.emplace_back(status->modified, std::max(status->size, kLeastSize), path);
        return true;
    });
    std::ranges::sort(files, std::greater{});
    uint64_t kept = 0;
    std::vector<std::string> removed;
    for (const auto& [time, size, path] : files) {
        kept += size;
        if (kept > capacity) remove_file(removed.emplace_back(path));
    }
    return removed;
}

}  // namespace sonde::debuginfo
