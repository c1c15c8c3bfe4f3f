#include "session/kept_series.hpp"

#include <algorithm>
#include <cerrno>

#include "base/checksum.hpp"
#include "os/files/own_files.hpp"
#include "os/files/paths.hpp"

namespace sonde::session {
namespace {

/// A slot is one folder of receipts. There are several for recorders that run at once, and in case
/// another user has taken a name.
constexpr int kMaxSlots = 256;
constexpr std::string_view kReservationName = "reserved";

Result<> create_empty(const std::string& path) {
    SONDE_ASSIGN(File file, File::create(path, File::Access::kOwnerOnly));
    give_to_sudo_user(file);
    return {};
}

Result<uint32_t> checksum_of_start(const File& file, uint64_t size) {
    FileRange input(file, 0, size);
    Buffer block(64 * kKiB);
    uint32_t sum = 0;
    for (size_t got = 1; got != 0; sum = checksum(Bytes(block).first(got), sum)) {
        SONDE_ASSIGN(got, input.read(block));
    }
    return sum;
}

}  // namespace

struct KeptSeries::Receipt {
    uint64_t inode = 0;
    uint64_t size = 0;
    /// 0 for a journal that may have grown since.
    uint64_t modified = 0;
    /// The checksum of the first `size` bytes.
    uint64_t sum = 0;
    std::string name;

    std::string text() const {
        return format("{:x}-{:x}-{:x}-{:x}-{}.receipt", inode, size, modified, sum, name);
    }

    static std::optional<Receipt> parse(std::string_view text) {
        Receipt receipt;
        std::string_view rest = text.substr(0, text.rfind('.'));
        for (uint64_t* field : {&receipt.inode, &receipt.size, &receipt.modified, &receipt.sum})
            *field = parse_number(take_until(rest, '-'), 16).value_or(0);
        receipt.name = rest;
        return receipt.text() == text ? std::optional(receipt) : std::nullopt;
    }

    bool is_growing() const { return modified == 0; }

    bool fits(const FileStatus& status) const {
        // A receipt for an empty journal fits only while the file is empty: any file begins so.
        return status.inode == inode &&
               (is_growing() && size != 0
                    ? status.size >= size
                    : status.size == size &&
                          (is_growing() || static_cast<uint64_t>(status.modified) == modified));
    }

    /// Checks the content too, since inode numbers are reused and file times can be set.
    bool fits_content(const File& file) const {
        auto found = checksum_of_start(file, size);
        return found && *found == sum;
    }
};

struct KeptSeries::Kept {
    Receipt receipt;
    std::string receipt_path;
    FileStatus status;
};

KeptSeries::KeptSeries(std::string_view pattern, Quota quota, std::string receipts_home)
    : receipts_home_(std::move(receipts_home)),
      pattern_sum_(checksum(as_bytes(base_name(pattern)))),
      quota_(quota) {
    auto prefix = expand_pattern(pattern.substr(0, pattern.size() - base_name(pattern).size()), 1);
    if (prefix) prefix_ = *prefix;
    if (receipts_home_.empty()) receipts_home_ = prefix_ + ".";
}

std::string KeptSeries::receipts_folder(int slot) const {
    return join_path(receipts_home_,
                     format(".sonde-receipts-{:08x}-{}-{}", pattern_sum_, output_owner(), slot));
}

Result<uint32_t> KeptSeries::open_receipts(const std::string& folder) const {
    SONDE_ASSIGN(uint32_t owner, make_output_folder(folder));
    // Some file systems give all files one owner. Whoever owns the folder above can delete anything
    // there in any case.
    SONDE_ASSIGN(uint32_t owner_above, folder_owner(receipts_home_));
    if (owner == output_owner() || owner == 0 || owner == owner_above) return owner;
    return Error{folder + " belongs to another user", EEXIST};
}

Result<std::pair<std::string, uint32_t>> KeptSeries::find_receipts() const {
    for (int slot = first_slot_;; slot++) {
        auto owner = open_receipts(receipts_folder(slot));
        if (owner) return std::pair(receipts_folder(slot), *owner);
        if (owner.error().code != EEXIST || slot >= kMaxSlots) return owner.error();
    }
}

std::vector<KeptSeries::Receipt> KeptSeries::receipts_in(const std::string& folder) {
    std::vector<Receipt> receipts;
    auto names = list_folder(folder);
    for (const std::string& name : names ? *names : std::vector<std::string>()) {
        if (auto receipt = Receipt::parse(name)) receipts.push_back(*std::move(receipt));
    }
    return receipts;
}

bool KeptSeries::reserve() {
    bool is_shared = false;
    for (int slot = 0; slot < kMaxSlots; slot++) {
        std::string folder = receipts_folder(slot);
        bool has_slot = reservation_.descriptor() >= 0;
        if (has_slot && !is_folder(folder)) break;
        std::string path = join_path(folder, kReservationName);
        auto owner = open_receipts(folder);
        if (owner) std::ignore = create_empty(path);
        auto claimed = owner ? File::claim(path) : owner.error();
        if (!claimed) {
            is_shared |= claimed.error().code == EAGAIN;
            if (claimed.error().code != EAGAIN && claimed.error().code != EEXIST) break;
        } else if (!has_slot) {
            reservation_ = *std::move(claimed);
            first_slot_ = slot;
        } else {
            for (const Receipt& receipt : receipts_in(folder))
                std::ignore = rename_file(join_path(folder, receipt.text()),
                                          join_path(receipts_folder(first_slot_), receipt.text()));
        }
    }
    return is_shared;
}

Result<> KeptSeries::write_receipt(const File& file, bool is_growing) const {
    SONDE_ASSIGN(FileStatus status, file.status());
    SONDE_ASSIGN(uint32_t sum, checksum_of_start(file, status.size));
    SONDE_ASSIGN(auto receipts, find_receipts());
    Receipt receipt{status.inode, status.size,
                    is_growing ? 0 : static_cast<uint64_t>(status.modified), sum,
                    std::string(base_name(file.path()))};
    std::string path = join_path(receipts.first, receipt.text());
    // A name has one receipt at any moment, so that no file counts twice.
    for (const Receipt& earlier : receipts_in(receipts.first)) {
        if (earlier.name == receipt.name &&
            rename_file(join_path(receipts.first, earlier.text()), path))
            return {};
    }
    return create_empty(path);
}

Result<> KeptSeries::add(const std::string& path) const {
    SONDE_ASSIGN(File file, open_regular(path));
    Result<> written = write_receipt(file, false);
    prune(base_name(path));
    return written;
}

Result<> KeptSeries::add_growing(const File& journal) const { return write_receipt(journal, true); }

std::vector<KeptSeries::Kept> KeptSeries::list() const {
    auto receipts = find_receipts();
    if (!receipts) return {};
    std::vector<Kept> found;
    for (Receipt& receipt : receipts_in(receipts->first)) {
        std::string receipt_path = join_path(receipts->first, receipt.text());
        auto file = open_regular(prefix_ + receipt.name);
        // Perhaps this process is only out of descriptors.
        if (!file && file.error().code != 0 && file.error().code != ENOENT) continue;
        auto status = file ? file->status() : file.error();
        if (!status || status->owner != receipts->second || !receipt.fits(*status)) {
            remove_file(receipt_path);
        } else if (!receipt.is_growing() || !file->lock_holder()) {
            found.push_back({std::move(receipt), std::move(receipt_path), *status});
        }
    }
    // Files' times are coarse, and among equals a longer number is a later one.
    std::ranges::sort(found, {}, [](const Kept& kept) {
        return std::tuple(kept.status.modified, kept.receipt.name.size(),
                          std::string_view(kept.receipt.name));
    });
    return found;
}

std::vector<std::string> KeptSeries::abandoned() const {
    std::vector<std::string> paths;
    for (const Kept& kept : list()) {
        if (!kept.receipt.is_growing()) continue;
        auto file = open_regular(prefix_ + kept.receipt.name);
        if (file && kept.receipt.fits_content(*file)) paths.push_back(file->path());
    }
    return paths;
}

bool KeptSeries::has_finished(const std::string& path) const {
    return file_size(path) && std::ranges::any_of(list(), [&](const Kept& kept) {
               return !kept.receipt.is_growing() && kept.receipt.name == base_name(path);
           });
}

void KeptSeries::prune(std::string_view spared) const {
    std::vector<Kept> files = list();
    size_t count = files.size();
    uint64_t bytes = 0;
    for (const Kept& kept : files) bytes += kept.status.size;
    for (size_t i = 0; i + 1 < files.size() && (count > quota_.files || bytes > quota_.bytes);
         i++) {
        const Receipt& receipt = files[i].receipt;
        if (receipt.name == spared) continue;
        auto file = open_regular(prefix_ + receipt.name);
        auto status = file ? file->status() : file.error();
        if (status && receipt.fits(*status) && receipt.fits_content(*file)) remove_own_file(*file);
        remove_file(files[i].receipt_path);
        count--;
        bytes -= files[i].status.size;
    }
}

}  // namespace sonde::session
