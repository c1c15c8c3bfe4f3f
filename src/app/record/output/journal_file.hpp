#pragma once

#include <functional>

#include "app/launch/guardian.hpp"
#include "app/record/output/shelter.hpp"
#include "base/feedback.hpp"
#include "os/files/own_files.hpp"
#include "os/files/replacement.hpp"
#include "session/journal.hpp"

namespace sonde::record {

/// Creates STEM ENDING, or STEM.NUMBER ENDING if that name is taken.
Result<File> create_numbered(
    std::string_view stem, std::string_view ending,
    const std::function<Result<File>(const std::string&)>& create = create_private_output);

/// Whether a file has the ending of a format that can be read, and is no journal that is still
/// being written or turned into a profile.
bool is_finished_profile(const std::string& path);

/// Decides where the command's journal lies, and puts it back if the recorded program deletes it. A
/// staged journal (see staging.hpp) is moved to its final path unless it is removed, even if Sonde
/// is killed.
class JournalFile final {
public:
    /// Creates the journal for `output`, readable only by this user. An earlier journal of that
    /// name is never touched: this one gets a suffix, and the user is told of an unfinished one.
    /// `feedback` hears of a full disk, and must outlive it.
    static Result<std::unique_ptr<JournalFile>> create(const std::string& output, bool has_command,
                                                       Feedback& feedback);
    /// Opens any file for reading. If there is none at `path`, it opens the staged journal with
    /// that final path, and first moves it there if its recording is dead.
    static Result<File> open_input(const std::string& path);
    /// For a period's journal, which is never staged.
    explicit JournalFile(std::shared_ptr<session::Journal> journal)
        : journal_(std::move(journal)) {}
    /// Marks the file as in use. `final_path` is empty unless the file is staged.
    JournalFile(File file, std::string home);
    JournalFile(const JournalFile&) = delete;
    JournalFile& operator=(const JournalFile&) = delete;
    ~JournalFile();

    const std::shared_ptr<session::Journal>& journal() const { return journal_; }
    /// Where the user finds it.
    const std::string& path() const { return is_sheltered() ? home_ : file().path(); }
    /// The output as it was at the start. A file that has come since is not to be replaced.
    FileVersion replaces() const { return replaces_; }

    /// Call it only after `create`. Moves a staged journal to the next place if its disk is full,
    /// or else reports the full disk. Fails if the disk has taken nothing at all.
    Result<> flush();
    /// Puts the file at its final path if it is staged or was deleted, or into the working folder
    /// if its own folder is gone. It stays staged if the final path's disk is full. If its disk
    /// cannot take the backlog, a whole copy goes into the working or the temporary folder.
    Result<> restore();
    /// For a journal that is itself the output: replaces the finished journal that had that name at
    /// the start. Returns the journal's path.
    Result<std::string> keep_as(const std::string& output);
    void remove();

private:
    const File& file() const { return journal_->file(); }
    /// Copies the journal to a free name like `path`.
    Result<File> copy_to(std::string_view path) const;
    /// Copies the journal into `copy`, and deletes `copy` on failure.
    Result<> copy_into(File& copy) const;
    void rescue_backlog();

    bool is_sheltered() const { return !home_.empty(); }
    static void fetch_if_abandoned(const std::string& home);
    void guard();
    void leave_full_shelter();
    void link_home();
    void leave_shelter();

    std::shared_ptr<session::Journal> journal_;
    std::string home_;
    /// Why `restore` could not move the journal to its final path.
    Result<> home_status_;
    /// The staging places that are left to try if this one fills up.
    Shelters other_shelters_;
    std::optional<launch::Guardian> guardian_;
    /// The final paths of the staged journals that earlier recordings have left. They are moved
    /// there once the command no longer runs.
    std::vector<std::string> earlier_homes_;
    FileVersion replaces_;
    /// Null for a period's journal, whose troubles the rotation reports.
    Feedback* feedback_ = nullptr;
    bool has_reported_backlog_ = false;
    bool has_reported_dropping_ = false;
    bool has_rescued_ = false;
};

}  // namespace sonde::record
