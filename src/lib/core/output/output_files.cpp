#include "lib/core/output/output_files.hpp"

#include "os/files/own_files.hpp"

namespace sonde::lib {
namespace {

using SharedJournal = std::shared_ptr<session::Journal>;

/// The backlog and a journal without an output take the host's memory.
session::JournalLimits limits_for(const Settings& settings) {
    constexpr uint64_t kLargestBacklog = 8 * kMiB;
    constexpr uint64_t kLargestInMemory = 64 * kMiB;
    return {.size = std::min(settings.quota.bytes,
                             settings.output.empty() ? kLargestInMemory : UINT64_MAX),
            .backlog = kLargestBacklog,
            .resumes = true};
}

Result<> write_header(session::Journal& journal) {
    SONDE_TRY(journal.flush());
    return journal.disk_status();
}

/// A period never begins in a journal that the disk refuses: the previous period goes on instead.
Result<SharedJournal> open_in(session::FileSeries& series) {
    SONDE_ASSIGN(SharedJournal journal, series.create());
    Result<> written = write_header(*journal);
    if (written) return journal;
    series.discard(*journal);
    return written.error();
}

/// The same journal, whose file is deleted when the last of these pointers goes. A forked child
/// abandons its copies of them, and so never deletes its parent's file.
SharedJournal deleted_after_use(const SharedJournal& journal) {
    return {journal.get(), [journal](session::Journal* used) { remove_own_file(used->file()); }};
}

}  // namespace

OutputFiles::OutputFiles(const Settings& settings, const Clock& clock)
    : settings_(settings),
      clock_(clock),
      series_({.stem = settings.output,
               .encoding = settings.encoding,
               .suffix = session::NameSuffix::kProcessId,
               .quota = settings.quota,
               .journal_limits = limits_for(settings),
               .shows_pid = settings.serves_command},
              clock),
      has_quota_(settings.has_series() && !settings.serves_command) {}

Result<SharedJournal> OutputFiles::open_journal() {
    if (!settings_.output.empty()) return open_in(series_);
    if (auto journal = refuge_ ? open_in(*refuge_) : Error{}) return deleted_after_use(*journal);
    return open_journal_in_memory();
}

Result<SharedJournal> OutputFiles::open_journal_in_memory() const {
    SONDE_ASSIGN(File file, File::in_memory("the journal in memory"));
    auto journal = std::make_shared<session::Journal>(std::move(file), "", limits_for(settings_));
    SONDE_TRY(write_header(*journal));
    return journal;
}

void OutputFiles::set_refuge(const std::string& pattern) {
    refuge_pattern_ = pattern;
    refuge_.reset();
    if (pattern.empty()) return;
    session::FileSeries::Options options{.suffix = session::NameSuffix::kProcessId,
                                         .journal_limits = limits_for(settings_)};
    if (pattern.ends_with(journal::kJournalEnding))
        options.encoding.ending = journal::kJournalEnding;
    options.stem = options.encoding.stem_of(pattern);
    refuge_.emplace(std::move(options), clock_);
}

bool OutputFiles::is_in_refuge(const session::Journal& journal) const {
    return settings_.output.empty() && !journal.output().empty();
}

void OutputFiles::add_receipt(const session::Journal& journal) {
    if (refuge_ && is_in_refuge(journal)) {
        std::ignore = refuge_->kept().add_growing(journal.file());
        // This also removes the receipts of the journals before.
        refuge_->kept().prune();
    } else if (has_quota_) {
        std::ignore = series_.kept().add_growing(journal.file());
        // A program that keeps crashing never gets to `save`, which prunes too.
        if (!std::exchange(has_pruned_, true)) series_.kept().prune();
    }
}

void OutputFiles::discard(const session::Journal& journal) {
    if (!settings_.output.empty()) series_.discard(journal);
}

Result<> OutputFiles::save(const session::Period& period, Durability durability) const {
    const File& file = period.journal->file();
    auto keep = [&](const std::string& path) {
        // A file without a receipt is merely never deleted.
        if (has_quota_) std::ignore = series_.kept().add(path);
    };
    // The command reads the journal and symbolizes it itself.
    if (settings_.serves_command) return period.journal->disk_status();
    Result<> saved;
    if (!settings_.encoding.is_journal()) {
        session::OutputFile output{period.journal->output(),
                                   settings_.encoding,
                                   series_.options().suffix,
                                   {.durability = durability}};
        Feedback silent;
        auto finished = session::finish(period, {.file = std::move(output)}, silent);
        if (finished) {
            remove_own_file(file);
            keep(finished->path);
            return {};
        }
        saved = fail("{}. The samples are kept in {}", finished.error().message, file.path());
    }
    // The journal stays, so it gets the names that perhaps only this process can read.
    Result<> closed = session::add_symbols_to_journal(period);
    keep(file.path());
    if (!saved) return saved;
    SONDE_ASSIGN(FileStatus status, file.status());
    return status.deleted ? fail("{} was deleted while it was being written", file.path()) : closed;
}

}  // namespace sonde::lib
