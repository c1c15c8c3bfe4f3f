#include "app/record/output/journal_file.hpp"

#include <cerrno>

#include "formats/catalog/catalog.hpp"
#include "os/environment.hpp"
#include "os/files/own_files.hpp"
#include "session/series.hpp"

namespace sonde::record {
namespace {

bool is_finished_journal(const std::string& path) {
    struct Ignore final : journal::EventSink {
        void write(const journal::Event& /*event*/) override {}
    } sink;
    auto file = File::open_untrusted(path);
    if (!file) return false;
    auto end = journal::read_journal(*file, sink);
    return end && end->finished;
}

std::string_view journal_stem(std::string_view path) {
    if (path.ends_with(formats::kJournalEnding)) path.remove_suffix(formats::kJournalEnding.size());
    return path;
}

/// Tells the user that another recording's journal is at `path`. Returns false, and says nothing,
/// if that journal is finished and `output` is meant to replace it.
bool tell_of_other_journal(const std::string& path, const std::string& output, Feedback& feedback) {
    auto other = file_size(path) ? open_regular(path) : open_sheltered(path);
    if (other && other->lock_holder()) {
        feedback.note(format(
            "another recording is going to save {} too. One of the two will get a number", output));
        return true;
    }
    if (path == output && is_finished_journal(path)) return false;
    feedback.note(format(
        "{0} is from another recording, which did not finish, and is kept. To read it: sonde "
        "report {0}",
        path));
    return true;
}

}  // namespace

bool is_finished_profile(const std::string& path) {
    constexpr std::string_view kEnding = formats::kJournalEnding;
    if (path.ends_with(kEnding))
        return formats::format_for(path.substr(0, path.size() - kEnding.size())) == nullptr &&
               is_finished_journal(path);
    constexpr std::array<std::string_view, 4> kReadable{"firefox", "pprof", "collapsed", "heap"};
    const formats::Format* kind = formats::format_for(path);
    return kind != nullptr && std::ranges::count(kReadable, kind->name) != 0;
}

Result<File> create_numbered(std::string_view stem, std::string_view ending,
                             const std::function<Result<File>(const std::string&)>& create) {
    return session::claim_free_name(stem, ending, session::NameSuffix::kNumber, create);
}

Result<std::unique_ptr<JournalFile>> JournalFile::create(const std::string& output,
                                                         bool has_command, Feedback& feedback) {
    FileVersion replaces = version_of(output);
    bool hides = has_command && needs_shelter(output);
    std::vector<std::string> earlier_homes;
    std::unique_ptr<JournalFile> journal;
    auto create_at = [&](const std::string& path) -> Result<> {
        if (open_sheltered(path)) earlier_homes.push_back(path);
        if (open_sheltered(path) || file_size(path))
            return system_error("cannot create " + path, EEXIST);
        Shelters shelters = hides ? Shelters(path) : Shelters();
        Result<File> file = shelters.create_next();
        bool is_hidden = file || file.error().code == EEXIST;
        if (!is_hidden) file = create_private_output(path);
        if (!file) return file.error();
        journal = std::make_unique<JournalFile>(*std::move(file), is_hidden ? path : "");
        journal->other_shelters_ = std::move(shelters);
        return {};
    };
    auto claim = [&](const std::string& path) {
        Result<> created = create_at(path);
        bool is_taken = !created && created.error().code == EEXIST;
        if (is_taken && tell_of_other_journal(path, output, feedback) && path == output)
            replaces = {};
        return created;
    };
    SONDE_TRY(session::claim_free_name(journal_stem(output), formats::kJournalEnding,
                                       session::NameSuffix::kNumber, claim));
    journal->replaces_ = replaces;
    journal->feedback_ = &feedback;
    journal->earlier_homes_ = std::move(earlier_homes);
    journal->guard();
    return journal;
}

Result<File> JournalFile::open_input(const std::string& path) {
    if (!path.ends_with(formats::kJournalEnding) || file_size(path)) return File::open(path);
    fetch_if_abandoned(path);
    auto sheltered = open_sheltered(path);
    return sheltered ? std::move(sheltered) : File::open(path);
}

JournalFile::JournalFile(File file, std::string home) : home_(std::move(home)) {
    mark_in_use(file);
    journal_ = std::make_shared<session::Journal>(std::move(file));
}

JournalFile::~JournalFile() {
    if (is_sheltered()) std::ignore = restore();
    std::ranges::for_each(earlier_homes_, fetch_if_abandoned);
}

void JournalFile::fetch_if_abandoned(const std::string& home) {
    if (auto file = open_sheltered(home); file && !file->lock_holder())
        JournalFile comes_home(*std::move(file), home);
}

void JournalFile::guard() {
    if (!is_sheltered()) return;
    // The guardian's copy of `journal_` is as old as its fork, so it opens the file afresh. The
    // destructor then restores the journal.
    guardian_.emplace(file(), [this] { JournalFile comes_home(journal_->move_to(File()), home_); });
}

void JournalFile::leave_full_shelter() {
    while (!journal_->disk_status()) {
        auto next = other_shelters_.create_next();
        if (!next) return;
        if (!copy_into(*next)) continue;
        remove_own_file(journal_->move_to(*std::move(next)));
        guard();
    }
}

void JournalFile::leave_shelter() {
    home_.clear();
    home_status_ = {};
    other_shelters_ = {};
    guardian_.reset();
}

Result<> JournalFile::flush() {
    SONDE_TRY(journal_->flush());
    leave_full_shelter();
    const Result<>& status = journal_->disk_status();
    // A disk that is full from the start is refused before the command runs.
    if (journal_->size_on_disk() == 0) return status;
    if (journal_->is_dropping()) {
        if (!std::exchange(has_reported_dropping_, true))
            feedback_->note(
                format("the disk of {} is still full, so the rest is not recorded", path()));
    } else if (!status && !std::exchange(has_reported_backlog_, true)) {
        feedback_->note(format("{}. Up to {} of samples wait in memory until there is space",
                               status.error().message,
                               size_text(session::JournalLimits().backlog)));
    }
    return {};
}

Result<File> JournalFile::copy_to(std::string_view path) const {
    SONDE_ASSIGN(File copy, create_numbered(journal_stem(path), formats::kJournalEnding));
    SONDE_TRY(copy_into(copy));
    return copy;
}

Result<> JournalFile::copy_into(File& copy) const {
    mark_in_use(copy);
    Result<> copied = journal_->copy(journal_->snapshot(), copy);
    if (!copied) remove_own_file(copy);
    return copied;
}

void JournalFile::rescue_backlog() {
    if (journal_->backlog_size() == 0 || feedback_ == nullptr || std::exchange(has_rescued_, true))
        return;
    std::string temporary = environment_variable("TMPDIR");
    auto copy = copy_to(base_name(path()));
    if (!copy) copy = copy_to(join_path(temporary.empty() ? "/tmp" : temporary, base_name(path())));
    feedback_->note(
        copy ? format("{} lacks its end, so a whole copy is saved as {}", path(), copy->path())
             : format("lost: the last {} of {}, for lack of disk space",
                      size_text(journal_->backlog_size()), path()));
}

void JournalFile::link_home() {
    if (file().path() == home_ && has_its_name(file())) return leave_shelter();
    auto linked = create_numbered(journal_stem(home_), formats::kJournalEnding,
                                  [&](const auto& path) { return link_as(file(), path); });
    if (!linked) return;
    // A file made with O_TMPFILE already reports the final path, and has no name to delete.
    if (file().path() != home_) remove_own_file(file());
    journal_->rename(*std::move(linked));
    leave_shelter();
}

Result<> JournalFile::restore() {
    std::ignore = journal_->flush();
    if (is_sheltered()) link_home();
    if (is_sheltered() || !has_its_name(file())) {
        auto copy = copy_to(path());
        // A staged journal may stay where it is, since `open_input` finds it by its final path.
        bool can_stay = is_sheltered() && has_its_name(file()) && open_sheltered(home_);
        if (!copy && !can_stay) copy = copy_to(base_name(path()));
        if (!copy && !has_its_name(file())) return copy.error();
        // The final path cannot be written any more, so the staged path becomes the journal's path.
        if (!copy && !can_stay) leave_shelter();
        if (copy) {
            // The original is about to go.
            std::ignore = copy->sync();
            remove_own_file(journal_->move_to(*std::move(copy)));
            leave_shelter();
        } else {
            home_status_ = copy.error();
        }
    }
    rescue_backlog();
    return {};
}

Result<std::string> JournalFile::keep_as(const std::string& output) {
    SONDE_TRY(restore());
    SONDE_TRY(home_status_);
    SONDE_TRY(journal_->disk_status());
    if (replaces_ == FileVersion{}) return path();
    FileVersion there = version_of(output);
    if (path() == output || (there != replaces_ && there != FileVersion{})) return path();
    SONDE_TRY(rename_file(path(), output));
    return output;
}

void JournalFile::remove() {
    remove_own_file(file());
    leave_shelter();
}

}  // namespace sonde::record
