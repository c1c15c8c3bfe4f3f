#include "export/watch.hpp"

#include <cerrno>

#include "base/checksum.hpp"
#include "export/spool_folder.hpp"
#include "os/files/own_files.hpp"
#include "os/files/paths.hpp"

namespace sonde::exporter {
namespace {

// A receipt is named after one version of a file. It lists the file's parts, or is one of these.
constexpr std::string_view kUnreadable = "unreadable";
constexpr std::string_view kAccepted = "accepted";

std::vector<std::string> parts_listed_in(std::string_view receipt) {
    std::vector<std::string> names;
    while (!receipt.empty()) {
        if (std::string_view line = take_until(receipt, '\n'); line.ends_with(kPartEnding))
            names.emplace_back(line);
    }
    return names;
}

bool is_receipt_name(std::string_view name) {
    constexpr size_t kChecksumDigits = 8;
    return name.find_first_not_of("0123456789abcdef") == kChecksumDigits &&
           name[kChecksumDigits] == '-' &&
           name.find_first_not_of("0123456789-", kChecksumDigits) == std::string_view::npos;
}

/// A link that another user has planted could have any of this user's files sent to the server.
Result<FileStatus> examine_watched(const std::string& path) {
    if (!check_links(path)) return fail("{} is another user's link", path);
    SONDE_ASSIGN(File file, File::open_untrusted(path));
    return file.status();
}

}  // namespace

struct Watch::Found {
    /// Whether the path has led to this file, as it is, all the time since it was found.
    bool is_untouched() const {
        auto examined = examine_watched(path);
        FileStatus now = examined ? *examined : FileStatus{};
        return now.device == status.device && now.inode == status.inode &&
               now.changed == status.changed;
    }

    std::string path;
    /// All 0 if the file cannot be read.
    FileStatus status;
    std::string receipt;
};

Watch::Watch(Source source, const Options& options, const Spool& spool, const Clock& clock,
             Feedback& feedback)
    : source_(std::move(source)),
      options_(options),
      spool_(spool),
      clock_(clock),
      feedback_(feedback),
      receipts_(spool.path_of(
          format("receipts-{:08x}", checksum(as_bytes(resolved_path(source_.folder)))))) {}

void Watch::tell_once(const Result<>& status) {
    std::string trouble = status ? "" : status.error().message;
    if (std::exchange(last_trouble_, trouble) != trouble && !status) feedback_.note(trouble);
}

Result<> Watch::take(const Found& file) {
    auto parts = split_file(file.path, source_.load, options_);
    if (!file.is_untouched()) return {};
    auto names = parts ? spool_.add(*parts, {.awaits = true}) : parts.error();
    if (!names && names.error().code == ENOSPC) return names.error();
    std::string text(names ? "" : kUnreadable);
    for (size_t i = 0; names && i < names->size(); i++) text += (*names)[i] + "\n";
    Result<> noted = make_spool_folder(receipts_);
    if (noted) noted = write_spool_file(join_path(receipts_, file.receipt), as_bytes(text));
    // Without a receipt the file will be spooled again.
    for (size_t i = 0; !noted && names && i < names->size(); i++) spool_.remove((*names)[i]);
    if (noted && !names)
        feedback_.note(format("{} is skipped: {}", file.path, names.error().message));
    return noted ? noted : fail("cannot write to the spool {}", spool_.folder());
}

bool Watch::is_accepted(const std::string& receipt, std::vector<std::string>& settled) const {
    std::string path = join_path(receipts_, receipt);
    auto text = read_spool_file(path);
    if (!text || as_text(*text) == kUnreadable) return false;
    if (as_text(*text) == kAccepted) return true;
    std::vector<std::string> names = parts_listed_in(as_text(*text));
    if (!std::ranges::all_of(
            names, [&](const std::string& name) { return spool_.awaited().was_accepted(name); }))
        return false;
    if (write_spool_file(path, as_bytes(kAccepted)))
        settled.insert(settled.end(), names.begin(), names.end());
    return true;
}

void Watch::remove_other_receipts(std::span<const std::string> receipts) const {
    auto kept = list_folder(receipts_);
    if (!kept) return;
    for (const std::string& name : *kept) {
        if (is_receipt_name(name) && !std::ranges::binary_search(receipts, name))
            remove_file(join_path(receipts_, name));
    }
}

void Watch::poll(Nanoseconds deadline) {
    Result<> is_safe = check_links(source_.folder);
    auto names = is_safe ? list_folder(source_.folder) : is_safe.error();
    if (!names) return tell_once(names.error());
    std::vector<Found> files;
    std::vector<std::string> receipts;
    for (const std::string& name : *names) {
        std::string path = join_path(source_.folder, name);
        auto status = !name.starts_with('.') ? examine_watched(path) : Error{};
        if (!status && status.error().code != EACCES) continue;
        FileStatus facts = status ? *status : FileStatus{};
        receipts.push_back(
            format("{:08x}-{}-{}", checksum(as_bytes(name)), facts.size, facts.modified));
        files.push_back({std::move(path), facts, receipts.back()});
    }
    std::ranges::sort(files, {},
                      [](const Found& file) { return std::tie(file.status.modified, file.path); });
    std::ranges::sort(receipts);
    // Accepted parts are forgotten only after the loop, since equal files share their parts.
    std::vector<std::string> settled;
    for (const Found& file : files) {
        Nanoseconds now = clock_.now();
        if (file_size(join_path(receipts_, file.receipt))) {
            if (is_accepted(file.receipt, settled) && source_.deletes && file.is_untouched())
                remove_file(file.path);
        } else if (now >= next_attempt_ && now < deadline &&
                   std::ranges::binary_search(seen_, file.receipt) && source_.wants(file.path)) {
            constexpr Nanoseconds kRetryAfter = 3 * kSecond;
            Result<> taken = take(file);
            if (!taken) next_attempt_ = clock_.now() + kRetryAfter;
            tell_once(
                taken ? taken
                      : fail("{}. New profiles wait in {}", taken.error().message, source_.folder));
        }
    }
    remove_other_receipts(receipts);
    for (const std::string& name : settled) spool_.awaited().forget(name);
    seen_ = std::move(receipts);
}

}  // namespace sonde::exporter
