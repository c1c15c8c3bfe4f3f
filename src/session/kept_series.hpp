#pragma once

#include "os/files/file.hpp"
#include "session/series.hpp"

namespace sonde::session {

/// Keeps the files of one pattern within their quota, and deletes none that Sonde did not write.
///
/// The proof is a receipt for each file, in a hidden folder beside them. A receipt is an empty file
/// whose name gives the file's name, inode, size, time and checksum. So a copy, a file that was
/// changed and one that merely has such a name are left alone. Receipts need no lock, no extended
/// attribute and no free block, and all state is on the disk: any threads, forks and later runs
/// that have the same pattern and user share one quota.
class KeptSeries {
public:
    /// `pattern` is that of the files' paths, with the ending. Its folder has no fields. If
    /// `receipts_parent` is given, the folder of receipts lies there.
    KeptSeries(std::string_view pattern, Quota quota, std::string receipts_home = {});

    /// Gives this process a quota of its own, which takes over the files of all processes that have
    /// ended. Returns whether another live process has reserved one. Call it first, if at all.
    bool reserve();

    /// Writes a receipt for a file in the pattern's folder that Sonde has finished, and then calls
    /// `prune`.
    Result<> add(const std::string& path) const;
    /// Writes a receipt for a journal that will grow. The checksum covers what the journal holds so
    /// far, so call this once its first events are written. The journal counts towards the quota
    /// only when it is no longer marked in use.
    Result<> add_growing(const File& journal) const;
    /// The paths of such journals that are no longer in use, oldest first.
    std::vector<std::string> abandoned() const;
    /// Whether `add` has written a receipt for the file that is there.
    bool has_finished(const std::string& path) const;

    /// Deletes the oldest files that do not fit, but neither the newest nor the one named `spared`.
    void prune(std::string_view spared = {}) const;

private:
    struct Receipt;
    struct Kept;

    /// Fails with EEXIST if another user has taken the name.
    Result<uint32_t> open_receipts(const std::string& folder) const;
    std::string receipts_folder(int slot) const;
    /// The folder of this quota's receipts, and its owner.
    Result<std::pair<std::string, uint32_t>> find_receipts() const;
    static std::vector<Receipt> receipts_in(const std::string& folder);
    Result<> write_receipt(const File& file, bool is_growing) const;
    /// Oldest first, without those in use. Removes the receipts that no longer fit a file.
    std::vector<Kept> list() const;

    /// The folder, as it goes in front of a name.
    std::string prefix_;
    std::string receipts_home_;
    uint32_t pattern_sum_;
    Quota quota_;
    int first_slot_ = 0;
    File reservation_;
};

}  // namespace sonde::session
