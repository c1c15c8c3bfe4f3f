#include "record/period_files.hpp"

#include <cerrno>

#include "base/paths.hpp"
#include "formats/catalog/catalog.hpp"

namespace sonde::record {
namespace {

using formats::kJournalEnding;

std::string_view prefix_of(std::string_view path) {
    return path.substr(0, path.size() - base_name(path).size());
}

size_t ending_size(std::string_view path) {
    const formats::Format* kind = formats::format_for(path);
    if (kind == nullptr) return kJournalEnding.size();
    return kind->ending.size() +
           (path.ends_with(formats::kGzipEnding) ? formats::kGzipEnding.size() : 0);
}

}  // namespace

std::string PeriodFiles::Entry::journal_path() const {
    return format("{}{}", output, output.ends_with(kJournalEnding) ? "" : kJournalEnding);
}

bool PeriodFiles::Entry::is_unfinished() const {
    return journal_path() != output && file_size(journal_path());
}

Result<> PeriodFiles::check(const std::string& pattern) {
    SONDE_TRY(expand_pattern(pattern, 1));
    std::string_view prefix = prefix_of(pattern);
    if (literal_pattern(*expand_pattern(prefix, 1)) == prefix) return {};
    return fail("only the file's name may have %n, %t or %p, and not its folder");
}

PeriodFiles::PeriodFiles(const std::string& pattern, Room room)
    : prefix_(*expand_pattern(prefix_of(pattern), 1)),
      ending_(pattern.substr(pattern.size() - ending_size(pattern))),
      kept_(room) {
    std::string_view name = base_name(pattern);
    stem_ = *series_pattern(name.substr(0, name.size() - ending_.size()));
}

std::optional<uint64_t> PeriodFiles::sequence_of(std::string_view name) const {
    // As `create` numbers a name that is taken.
    auto sequence = match_pattern(stem_ + ending_, name);
    return sequence ? sequence : match_pattern(stem_ + ".%p" + ending_, name);
}

Result<PeriodFiles> PeriodFiles::open(const std::string& pattern, Room room) {
    PeriodFiles files(pattern, room);
    SONDE_ASSIGN(auto names, list_folder(files.prefix_.empty() ? "." : files.prefix_));
    // By age, and whether it is a journal that is still to be finished.
    std::vector<std::tuple<Nanoseconds, uint64_t, std::string, bool>> found;
    for (const std::string& name : names) {
        bool is_unfinished = files.ending_ != kJournalEnding && name.ends_with(kJournalEnding);
        std::string output =
            name.substr(0, name.size() - (is_unfinished ? kJournalEnding.size() : 0));
        auto sequence = files.sequence_of(output);
        if (!sequence) continue;
        files.sequence_ = std::max(files.sequence_, *sequence);
        auto file = File::open_untrusted(files.prefix_ + name);
        auto status = file ? file->status() : file.error();
        if (status && !file->lock_holder() && !is_link(file->path()))
            found.emplace_back(status->modified, *sequence, files.prefix_ + output, is_unfinished);
    }
    std::ranges::sort(found);
    for (auto& [time, sequence, output, is_unfinished] : found) {
        Entry entry{std::move(output)};
        if (is_unfinished && !file_size(entry.output)) {
            files.unfinished_.push_back(std::move(entry));
        } else {
            files.kept_.add(is_unfinished ? entry.journal_path() : entry.output);
        }
    }
    return files;
}

Result<PeriodFiles::Entry> PeriodFiles::create(Nanoseconds wall_time) {
    constexpr int kMaxAttempts = 1000;
    std::string stem = prefix_ + *expand_pattern(stem_, sequence_ + 1, wall_time);
    if (std::exchange(last_stem_, stem) != stem) next_attempt_ = 0;
    for (int attempt = next_attempt_; attempt < kMaxAttempts; attempt++) {
        Entry entry{stem + (attempt == 0 ? "" : format(".{}", attempt)) + ending_};
        if (file_size(entry.output)) continue;
        auto file = File::create(entry.journal_path(), File::Access::kOwnerOnly);
        if (!file && file.error().code == EEXIST) continue;
        if (!file) return file.error();
        file->lock();
        entry.journal = std::make_unique<JournalFile>(*std::move(file), "");
        sequence_++;
        next_attempt_ = attempt + 1;
        return entry;
    }
    return fail("cannot write {}{}: that name and {} like it are taken", stem, ending_,
                with_commas(kMaxAttempts));
}

void PeriodFiles::keep(const Entry& entry) {
    std::string journal = entry.journal_path();
    if (file_size(journal) == 0) remove_file(journal);
    kept_.forget(journal);
    if (file_size(entry.output)) kept_.add(entry.output);
    if (entry.is_unfinished()) kept_.add(journal);
}

}  // namespace sonde::record
