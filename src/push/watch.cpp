#include "push/watch.hpp"

#include <cerrno>

#include "base/checksum.hpp"
#include "base/clock.hpp"
#include "base/paths.hpp"
#include "base/replacement.hpp"

namespace sonde::push {
namespace {

// A receipt is named after one version of a file. It lists the file's parts, or has this line.
constexpr std::string_view kUnreadable = "unreadable";

struct Found {
    Nanoseconds modified = 0;
    std::string path;
    std::string receipt;

    auto operator<=>(const Found&) const = default;
};

}  // namespace

Watch::Watch(Source source, const Options& options, const Spool& spool, Feedback& feedback)
    : source_(std::move(source)),
      options_(options),
      spool_(spool),
      feedback_(feedback),
      receipts_(spool.path_of(
          format("receipts-{:08x}", checksum(as_bytes(resolved_path(source_.folder)))))) {}

void Watch::tell_once(const Result<>& status) {
    std::string trouble = status ? "" : status.error().message;
    if (std::exchange(last_trouble_, trouble) != trouble && !status) feedback_.note(trouble);
}

Result<> Watch::take(const std::string& path, const std::string& receipt) {
    auto parts = split_file(path, source_.load, options_);
    auto names = parts ? spool_.add(*parts) : parts.error();
    if (!names && names.error().code == ENOSPC) return names.error();
    std::string text(names ? "" : kUnreadable);
    for (size_t i = 0; names && i < names->size(); i++) text += (*names)[i] + "\n";
    make_folder(receipts_);
    Result<> noted = replace_file(join_path(receipts_, receipt), Durability::kSynced,
                                  [&](Output& file) { return file.write(as_bytes(text)); });
    // Without a receipt it will be taken again.
    for (size_t i = 0; !noted && names && i < names->size(); i++) spool_.remove((*names)[i]);
    if (noted && !names) feedback_.note(format("{} is skipped: {}", path, names.error().message));
    return noted ? noted : fail("cannot write to the spool {}", spool_.folder());
}

bool Watch::is_accepted(const std::string& receipt) const {
    auto text = read_system_file(join_path(receipts_, receipt));
    if (!text || *text == kUnreadable) return false;
    for (std::string_view lines = *text; !lines.empty();) {
        if (!spool_.was_accepted(std::string(take_until(lines, '\n')))) return false;
    }
    return true;
}

void Watch::look(Nanoseconds deadline) {
    auto names = list_folder(source_.folder);
    if (!names) return tell_once(names.error());
    std::vector<Found> files;
    std::vector<std::string> receipts;
    for (const std::string& name : *names) {
        std::string path = join_path(source_.folder, name);
        auto file = !name.starts_with('.') ? File::open_untrusted(path) : Error{};
        auto status = file ? file->status() : file.error();
        if (!status && status.error().code != EACCES) continue;
        FileStatus facts = status ? *status : FileStatus{};
        receipts.push_back(
            format("{:08x}-{}-{}", checksum(as_bytes(name)), facts.size, facts.modified));
        files.push_back({facts.modified, std::move(path), receipts.back()});
    }
    std::ranges::sort(files);
    std::ranges::sort(receipts);
    for (const Found& file : files) {
        Nanoseconds now = monotonic_now();
        if (file_size(join_path(receipts_, file.receipt))) {
            if (source_.deletes && is_accepted(file.receipt)) remove_file(file.path);
        } else if (now >= rests_until_ && now < deadline &&
                   std::ranges::binary_search(seen_, file.receipt) && source_.wants(file.path)) {
            constexpr Nanoseconds kRest = 3 * kSecond;
            Result<> taken = take(file.path, file.receipt);
            if (!taken) rests_until_ = monotonic_now() + kRest;
            tell_once(
                taken ? taken
                      : fail("{}. New profiles wait in {}", taken.error().message, source_.folder));
        }
    }
    auto kept = list_folder(receipts_);
    for (size_t i = 0; kept && i < kept->size(); i++) {
        if (!std::ranges::binary_search(receipts, (*kept)[i]))
            remove_file(join_path(receipts_, (*kept)[i]));
    }
    seen_ = std::move(receipts);
}

}  // namespace sonde::push
