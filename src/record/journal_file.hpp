#pragma once

#include <functional>
#include "base/feedback.hpp"
#include "base/file.hpp"
#include "trace/journal.hpp"

namespace sonde::record {

/// Creates STEM ENDING, or else the first of STEM.1 ENDING and so on that is free.
Result<File> create_numbered(std::string_view stem, std::string_view ending,
                             const std::function<void(const std::string&)>& when_taken);

/// Whether a file has the ending of a format that can be read, and is no journal that is still
/// being written or turned into a profile.
bool is_finished_profile(const std::string& path);

/// The journal of one recording on disk.
class JournalFile {
public:
    /// Creates the journal for `output`, readable only by this user. An earlier journal of that
    /// name is never touched: this one gets a suffix, and the user is told of an unfinished one.
    static Result<std::unique_ptr<JournalFile>> create(const std::string& output,
                                                       Feedback& feedback);
    JournalFile(File file, std::string replaces)
        : file_(std::move(file)), path_(file_.path()), replaces_(std::move(replaces)) {}

    trace::JournalWriter& writer() { return writer_; }
    const std::string& path() const { return path_; }

    /// What has been flushed, even if the command has deleted the file, as `make clean` may.
    Result<File> read_back() const;
    /// Puts the file back if it was deleted; into the working folder if its own is gone too.
    Result<> restore();
    /// Where the journal is itself the output: takes the place of a finished one of that name.
    Result<> keep_as_output();
    void remove() const { remove_file(path_); }

private:
    File file_;
    trace::JournalWriter writer_{file_};
    std::string path_;
    std::string replaces_;
};

}  // namespace sonde::record
