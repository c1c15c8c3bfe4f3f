#include "app/record/output/period_files.hpp"

#include <cerrno>

#include "formats/catalog/catalog.hpp"
#include "os/files/own_files.hpp"
#include "os/files/paths.hpp"

namespace sonde::record {
namespace {

using formats::kJournalEnding;

std::string_view prefix_of(std::string_view path) {
    return path.substr(0, path.size() - base_name(path).size());
}

}  // namespace

std::string PeriodFiles::Entry::journal_path() const {
    return format("{}{}", output, output.ends_with(kJournalEnding) ? "" : kJournalEnding);
}

bool PeriodFiles::Entry::is_unfinished() const {
    return has_separate_journal() && file_size(journal_path());
}

Result<> PeriodFiles::check(const std::string& pattern) {
    SONDE_TRY(session::expand_pattern(pattern, 1));
    std::string_view prefix = prefix_of(pattern);
    if (session::literal_pattern(*session::expand_pattern(prefix, 1)) == prefix) return {};
    return fail("only the file's name may have %n, %t or %p, and not its folder");
}

PeriodFiles::PeriodFiles(std::string prefix, std::string stem, std::string ending,
                         session::Room room, const std::string& spool)
    : prefix_(std::move(prefix)),
      stem_(std::move(stem)),
      ending_(std::move(ending)),
      kept_(session::literal_pattern(prefix_) + stem_ + ending_, room, spool) {}

std::optional<uint64_t> PeriodFiles::sequence_of(std::string_view name) const {
    // As `create` numbers a name that is taken.
    auto sequence = session::match_pattern(stem_ + ending_, name);
    return sequence ? sequence : session::match_pattern(stem_ + ".%p" + ending_, name);
}

Result<PeriodFiles> PeriodFiles::open(const std::string& pattern, session::Room room,
                                      const std::string& spool, Feedback& feedback) {
    std::string_view name = base_name(pattern);
    std::string_view ending = ending_of(name);
    PeriodFiles files(*session::expand_pattern(prefix_of(pattern), 1),
                      *session::series_pattern(name.substr(0, name.size() - ending.size())),
                      std::string(ending), room, spool);
    SONDE_TRY(check_links(files.prefix_ + "."));
    SONDE_ASSIGN(auto names, list_folder(files.prefix_.empty() ? "." : files.prefix_));
    if (files.kept_.reserve() && spool.empty())
        feedback.note(
            format("another recording is saving {} too. Each keeps its own files, within "
                   "limits of its own",
                   pattern));
    std::vector<std::string> unused_journals;
    for (std::string_view found : names) {
        bool is_unfinished = ending != kJournalEnding && found.ends_with(kJournalEnding);
        auto sequence = files.sequence_of(
            found.substr(0, found.size() - (is_unfinished ? kJournalEnding.size() : 0)));
        files.sequence_ = std::max(files.sequence_, sequence.value_or(0));
        if (!sequence || !is_unfinished) continue;
        auto file = open_regular(files.prefix_ + std::string(found));
        if (!file || file->lock_holder()) continue;
        if (!spool.empty()) std::ignore = files.kept_.add_growing(*file);
        unused_journals.push_back(file->path());
    }
    for (const std::string& path : files.kept_.abandoned()) {
        auto file = std::erase(unused_journals, path) != 0 ? open_regular(path) : Error{};
        if (!file) continue;
        files.unfinished_.push_back({path.substr(0, path.size() - kJournalEnding.size()),
                                     std::make_unique<JournalFile>(*std::move(file)), true});
    }
    if (!unused_journals.empty())
        feedback.note(
            format("left alone, with no receipt to show that Sonde wrote them here: {}, such as {}",
                   counted(unused_journals.size(), "journal"), unused_journals[0]));
    files.kept_.prune();
    return files;
}

Result<PeriodFiles::Entry> PeriodFiles::create(Nanoseconds wall_time) {
    std::string stem = prefix_ + *session::expand_pattern(stem_, sequence_ + 1, wall_time);
    if (std::exchange(last_stem_, stem) != stem) next_attempt_ = 0;
    for (int attempt = next_attempt_; attempt < kHighestNumber; attempt++) {
        Entry entry{numbered_path(stem, attempt, ending_)};
        if (file_size(entry.output)) continue;
        auto file = create_private_output(entry.journal_path());
        if (!file && file.error().code == EEXIST) continue;
        if (!file) return file.error();
        entry.journal = std::make_unique<JournalFile>(*std::move(file));
        // Rotation vouches for it again once it holds something.
        std::ignore = kept_.add_growing(entry.journal->file());
        sequence_++;
        next_attempt_ = attempt + 1;
        return entry;
    }
    return fail("cannot write {}{}: that name and {} like it are taken", stem, ending_,
                with_commas(kHighestNumber));
}

bool PeriodFiles::reopen(Entry& entry) const {
    auto file = open_regular(entry.journal_path());
    if (!file || std::ranges::count(kept_.abandoned(), file->path()) == 0) return false;
    entry.journal = std::make_unique<JournalFile>(*std::move(file));
    return true;
}

void PeriodFiles::close(Entry& entry) const {
    std::unique_ptr<JournalFile> journal = std::move(entry.journal);
    if (!journal || !has_its_name(journal->file())) return;
    if (file_size(journal->path()) == 0) return journal->remove();
    if (entry.is_unfinished()) std::ignore = kept_.add_growing(journal->file());
    journal.reset();
    kept_.prune();
}

}  // namespace sonde::record
