#include "session/file_series.hpp"

#include "os/files/own_files.hpp"

namespace sonde::session {
namespace {

using journal::kJournalEnding;

/// The folder, as it goes in front of a name.
std::string_view prefix_of(std::string_view path) {
    return path.substr(0, path.size() - base_name(path).size());
}

std::string_view without_journal_ending(std::string_view path) {
    return path.substr(0, path.size() - kJournalEnding.size());
}

}  // namespace

FileSeries::FileSeries(Options options, const Clock& clock)
    : options_(std::move(options)),
      clock_(clock),
      kept_(options_.stem + options_.encoding.ending, options_.quota, options_.private_folder) {}

std::string FileSeries::journal_path(const std::string& output) const {
    return options_.encoding.is_journal() ? output : format("{}{}", output, kJournalEnding);
}

bool FileSeries::is_unfinished(const std::string& output) const {
    return !options_.encoding.is_journal() && file_size(journal_path(output));
}

Result<> FileSeries::check_resumable(const std::string& pattern) {
    SONDE_TRY(expand_pattern(pattern, 1));
    std::string_view prefix = prefix_of(pattern);
    if (literal_pattern(*expand_pattern(prefix, 1)) == prefix) return {};
    return fail("only the file's name may have %n, %t or %p, and not its folder");
}

std::optional<uint64_t> FileSeries::sequence_of(std::string_view name) const {
    std::string_view stem = base_name(options_.stem);
    const std::string& ending = options_.encoding.ending;
    auto sequence = match_pattern(format("{}{}", stem, ending), name);
    // %p matches any number, and so the suffix of a name that was taken.
    return sequence ? sequence : match_pattern(format("{}.%p{}", stem, ending), name);
}

Result<std::vector<std::shared_ptr<Journal>>> FileSeries::resume(Feedback& feedback) {
    SONDE_ASSIGN(std::string prefix, expand_pattern(prefix_of(options_.stem), 1));
    SONDE_TRY(check_links(prefix + "."));
    SONDE_ASSIGN(auto names, list_folder(prefix.empty() ? "." : prefix));
    bool is_private = !options_.private_folder.empty();
    if (kept_.reserve() && !is_private)
        feedback.note(
            format("another recording is saving {}{} too. Each keeps its own files, within limits "
                   "of its own",
                   options_.stem, options_.encoding.ending));
    std::vector<std::string> unlocked;
    for (std::string_view name : names) {
        bool is_journal = !options_.encoding.is_journal() && name.ends_with(kJournalEnding);
        auto sequence = sequence_of(is_journal ? without_journal_ending(name) : name);
        sequence_ = std::max(sequence_, sequence.value_or(0));
        if (!sequence || !is_journal) continue;
        auto file = open_regular(prefix + std::string(name));
        if (!file || file->lock_holder()) continue;
        if (is_private) std::ignore = kept_.add_growing(*file);
        unlocked.push_back(file->path());
    }
    std::vector<std::shared_ptr<Journal>> unfinished;
    for (const std::string& path : kept_.abandoned()) {
        auto file = std::erase(unlocked, path) != 0 ? open_regular(path) : Error{};
        if (!file) continue;
        mark_in_use(*file);
        unfinished.push_back(
            std::make_shared<Journal>(*std::move(file), std::string(without_journal_ending(path))));
    }
    if (!unlocked.empty())
        feedback.note(
            format("left alone, with no receipt to show that Sonde wrote them here: {}, such as {}",
                   counted(unlocked.size(), "journal"), unlocked[0]));
    kept_.prune();
    return unfinished;
}

Result<File> FileSeries::create_journal_file(const std::string& output) const {
    auto is_saved = [&] { return !options_.encoding.is_journal() && file_size(output); };
    if (is_saved()) return Error{output, EEXIST};
    SONDE_ASSIGN(File file, create_private_output(journal_path(output)));
    // Another process may just have saved this output and removed its journal.
    if (is_saved()) {
        remove_own_file(file);
        return Error{output, EEXIST};
    }
    options_.shows_pid ? file.lock() : mark_in_use(file);
    return file;
}

Result<std::shared_ptr<Journal>> FileSeries::create(Nanoseconds age) {
    SONDE_ASSIGN(std::string stem,
                 expand_pattern(options_.stem, sequence_ + 1, clock_.wall_time() - age));
    bool names_each_period = *series_pattern(options_.stem) == options_.stem;
    if (std::exchange(last_stem_, stem) != stem || !names_each_period) next_attempt_ = 0;
    int attempt = next_attempt_;
    auto claim = [&](const std::string& output) -> Result<std::shared_ptr<Journal>> {
        attempt++;
        SONDE_ASSIGN(File file, create_journal_file(output));
        sequence_++;
        next_attempt_ = attempt;
        return std::make_shared<Journal>(std::move(file), output, options_.journal_limits);
    };
    return claim_free_name(stem, options_.encoding.ending, options_.suffix, claim, attempt);
}

void FileSeries::discard(const Journal& journal) {
    remove_own_file(journal.file());
    sequence_--;
    next_attempt_--;
}

void FileSeries::release(std::shared_ptr<Journal> journal) const {
    if (!has_its_name(journal->file())) return;
    if (file_size(journal->file().path()) == 0) return remove_own_file(journal->file());
    if (is_unfinished(journal->output())) std::ignore = kept_.add_growing(journal->file());
    journal.reset();
    kept_.prune();
}

std::shared_ptr<Journal> FileSeries::reopen(const std::string& output) const {
    auto file = open_regular(journal_path(output));
    if (!file || std::ranges::count(kept_.abandoned(), file->path()) == 0) return nullptr;
    mark_in_use(*file);
    return std::make_shared<Journal>(*std::move(file), output);
}

}  // namespace sonde::session
