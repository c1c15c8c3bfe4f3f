#pragma once

#include <deque>
#include <functional>

#include "app/launch/guardian.hpp"
#include "app/record/output/shelter.hpp"
#include "base/feedback.hpp"
#include "journal/journal.hpp"
#include "os/files/own_files.hpp"
#include "os/files/replacement.hpp"

namespace sonde::record {

constexpr int kHighestNumber = 1000;
/// STEM ENDING for the number 0, and STEM.NUMBER ENDING for any other.
std::string numbered_path(std::string_view stem, int number, std::string_view ending);
/// What tells the format of an output, with its ".gz".
std::string_view ending_of(std::string_view path);

/// Creates the first of the numbered paths that is free.
Result<File> create_numbered(
    std::string_view stem, std::string_view ending,
    const std::function<Result<File>(const std::string&)>& create = create_private_output);

/// Whether a file has the ending of a format that can be read, and is no journal that is still
/// being written or turned into a profile.
bool is_finished_profile(const std::string& path);

/// The journal of one recording on disk, marked as in use. What the disk has no room for waits in
/// memory, in the backlog, until there is room or the profile is made. A journal that is sheltered
/// (see shelter.hpp) comes home unless it is removed, even if Sonde is killed.
class JournalFile final : private Output {
public:
    static constexpr uint64_t kMaxBacklog = 64 * kMiB;

    /// Creates the journal for `output`, readable only by this user. An earlier journal of that
    /// name is never touched: this one gets a suffix, and the user is told of an unfinished one.
    /// `feedback` hears of a full disk, and must outlive it.
    static Result<std::unique_ptr<JournalFile>> create(const std::string& output, bool has_command,
                                                       Feedback& feedback);
    /// Opens any file for reading. If there is none at `path`, a sheltered journal with that home
    /// serves, and is brought home if its recording is dead.
    static Result<File> open_input(const std::string& path);
    /// `home` is empty unless the file is sheltered.
    explicit JournalFile(File file, std::string home = {});
    JournalFile(const JournalFile&) = delete;
    JournalFile& operator=(const JournalFile&) = delete;
    ~JournalFile() override;

    journal::JournalWriter& writer() { return writer_; }
    const File& file() const { return file_; }
    /// Where the user finds it.
    const std::string& path() const { return is_sheltered() ? home_ : file_.path(); }
    /// The output as it was at the start. A file that has come since is not to be replaced.
    FileVersion replaces() const { return replaces_; }

    /// Fails while some of what was flushed is not on the disk.
    const Result<>& disk_status() const { return disk_status_; }
    uint64_t size_on_disk() const { return size_on_disk_; }
    uint64_t size() const { return size_on_disk_ + backlog_size_; }
    /// Whether it has given up, and drops all that comes.
    bool is_cut() const { return is_cut_; }
    /// Gives up on all that is not on the disk.
    void drop_backlog();

    /// What has been flushed, even if the command has deleted the file, as `make clean` may.
    std::unique_ptr<Input> read_back() const;
    /// Frees the journal's room on the disk for `save`, and writes the journal again if that fails.
    Result<> make_room_for(const std::function<Result<>()>& save);
    /// Puts the file at its path if it is sheltered or was deleted; into the working folder if its
    /// own is gone. It stays sheltered if its home has no room. If its disk has no room for the
    /// backlog, a whole copy goes into the working or the temporary folder.
    Result<> restore();
    /// Where the journal is itself the output: takes the place of a finished one of that name.
    /// Returns its path.
    Result<std::string> keep_as(const std::string& output);
    void remove();

private:
    class Reader;

    /// Takes one chunk.
    Result<> write(Bytes chunk) override;
    void write_backlog();
    /// Under a free name like `path`.
    Result<File> copy_to(std::string_view path) const;
    /// Deletes the copy if that fails.
    Result<> copy_into(File& copy) const;
    /// Goes on in a file that holds all of the journal, and deletes the present one.
    void move_to(File copy);
    void rescue_backlog();

    bool is_sheltered() const { return !home_.empty(); }
    static void fetch_if_abandoned(const std::string& home);
    void guard();
    void leave_full_shelter();
    void link_home();
    void leave_shelter();

    File file_;
    std::string home_;
    /// What is left to try if this shelter fills up.
    Shelters other_shelters_;
    std::optional<launch::Guardian> guardian_;
    /// The homes of the sheltered journals that earlier recordings have left. They come home when
    /// the command no longer runs.
    std::vector<std::string> earlier_homes_;
    journal::JournalWriter writer_{*this};
    FileVersion replaces_;
    /// Null if its owner does the telling.
    Feedback* feedback_ = nullptr;
    uint64_t size_on_disk_ = 0;
    std::deque<Buffer> backlog_;
    uint64_t backlog_size_ = 0;
    Result<> disk_status_;
    bool has_told_ = false;
    bool has_rescued_ = false;
    bool is_cut_ = false;
    /// The file ends in part of a chunk, so nothing can be added to it.
    bool is_torn_ = false;
};

}  // namespace sonde::record
