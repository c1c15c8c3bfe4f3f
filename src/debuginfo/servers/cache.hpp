#pragma once

#include <functional>
#include <optional>
#include <string>

#include "os/files/user_folders.hpp"

namespace sonde::debuginfo {

/// Of the files below `folder` that `is_own` proves to be Sonde's, removes the oldest until the
/// rest fit `capacity`. Returns the paths of those.
std::vector<std::string> prune(const std::string& folder, uint64_t capacity,
                               const std::function<bool(const File&)>& is_own);

/// Results kept on disk between runs, in a folder that only this user can enter. The least recently
/// used go first when it is full. It never fails: what cannot be stored or verified is a miss.
class Cache {
public:
    static constexpr uint64_t kDefaultCapacity = 256 * kMiB;

    /// Creates `folder`. Caches nothing if `folder` is empty, someone else's, or open to others.
    explicit Cache(std::string folder, uint64_t capacity = kDefaultCapacity);

    std::optional<Buffer> load(std::string_view key) const;
    void store(std::string_view key, Bytes value) const;

private:
    std::string path_for(std::string_view key) const;

    std::string folder_;
    uint64_t capacity_;
};

}  // namespace sonde::debuginfo
