#include "record/journal_file.hpp"

#include <cerrno>

#include "base/environment.hpp"
#include "base/own_files.hpp"
#include "formats/catalog/catalog.hpp"

namespace sonde::record {
namespace {

bool is_finished_journal(const std::string& path) {
    struct Ignore final : trace::EventSink {
        void write(const trace::Event& /*event*/) override {}
    } sink;
    auto file = File::open_untrusted(path);
    if (!file) return false;
    auto end = trace::read_journal(*file, sink);
    return end && end->finished;
}

std::string_view journal_stem(std::string_view path) {
    if (path.ends_with(formats::kJournalEnding)) path.remove_suffix(formats::kJournalEnding.size());
    return path;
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

std::string numbered_path(std::string_view stem, int number, std::string_view ending) {
    return number == 0 ? format("{}{}", stem, ending) : format("{}.{}{}", stem, number, ending);
}

std::string_view ending_of(std::string_view path) {
    const formats::Format* kind = formats::format_for(path);
    if (kind == nullptr) return formats::kJournalEnding;
    size_t gzip = path.ends_with(formats::kGzipEnding) ? formats::kGzipEnding.size() : 0;
    return path.substr(path.size() - kind->ending.size() - gzip);
}

Result<File> create_numbered(std::string_view stem, std::string_view ending,
                             const std::function<void(const std::string&)>& when_taken) {
    for (int number = 0;; number++) {
        std::string path = numbered_path(stem, number, ending);
        auto file = File::create(path, File::Access::kOwnerOnly);
        if (file) give_to_sudo_user(*file);
        if (file || file.error().code != EEXIST || number == kHighestNumber) return file;
        when_taken(path);
    }
}

class JournalFile::Reader final : public Input {
public:
    explicit Reader(const JournalFile& journal) : disk_(journal.file_, 0, journal.size_on_disk_) {
        for (const Buffer& chunk : journal.backlog_) chunks_.emplace_back(chunk);
    }

    Result<size_t> read(std::span<uint8_t> into) override {
        SONDE_ASSIGN(size_t done, disk_.read(into));
        while (done < into.size() && !chunks_.empty()) {
            done += *chunks_.front().read(into.subspan(done));
            if (done < into.size()) chunks_.pop_front();
        }
        return done;
    }

private:
    FileRange disk_;
    std::deque<MemoryInput> chunks_;
};

Result<std::unique_ptr<JournalFile>> JournalFile::create(const std::string& output,
                                                         Feedback& feedback) {
    FileVersion replaces = version_of(output);
    auto explain = [&](const std::string& path) {
        auto other = open_regular(path);
        if (other && other->lock_holder()) {
            feedback.note(format(
                "another recording is going to save {} too. One of the two will get a number",
                output));
        } else if (path == output && is_finished_journal(path)) {
            return;
        } else {
            feedback.note(
                format("{0} is from another recording, which did not finish, and is kept. To read "
                       "it: sonde report {0}",
                       path));
        }
        if (path == output) replaces = {};
    };
    SONDE_ASSIGN(File file,
                 create_numbered(journal_stem(output), formats::kJournalEnding, explain));
    auto journal = std::make_unique<JournalFile>(std::move(file));
    journal->replaces_ = replaces;
    journal->feedback_ = &feedback;
    return journal;
}

JournalFile::JournalFile(File file) : file_(std::move(file)) {
    mark_in_use(file_);
    if (auto status = file_.status()) size_on_disk_ = status->size;
}

Result<> JournalFile::write(Bytes chunk) {
    if (is_cut_) return {};
    if (!chunk.empty()) backlog_.emplace_back(chunk.begin(), chunk.end());
    backlog_size_ += chunk.size();
    write_backlog();
    if (disk_status_) return {};
    is_cut_ |= backlog_size_ > kMaxBacklog;
    if (feedback_ == nullptr) return {};
    // A disk that is full from the start is refused before the command runs.
    if (size_on_disk_ == 0) return disk_status_;
    if (is_cut_) {
        feedback_->note(format("{} still has no room, so the rest is not recorded", path()));
    } else if (!std::exchange(has_told_, true)) {
        feedback_->note(format("{}. Up to {} of samples wait in memory until there is room",
                               disk_status_.error().message, size_text(kMaxBacklog)));
    }
    return {};
}

void JournalFile::write_backlog() {
    for (; !backlog_.empty() && !is_torn_; backlog_.pop_front()) {
        disk_status_ = file_.write(backlog_.front());
        // Part of a chunk would hide all that came after it.
        is_torn_ = !disk_status_ && !file_.truncate(size_on_disk_);
        if (!disk_status_) return;
        size_on_disk_ += backlog_.front().size();
        backlog_size_ -= backlog_.front().size();
    }
}

void JournalFile::drop_backlog() {
    is_cut_ = true;
    backlog_.clear();
    backlog_size_ = 0;
}

std::unique_ptr<Input> JournalFile::read_back() const { return std::make_unique<Reader>(*this); }

Result<> JournalFile::make_room_for(const std::function<Result<>()>& save) {
    std::deque<Buffer> parts;
    for (FileRange disk(file_, 0, size_on_disk_); parts.empty() || !parts.back().empty();) {
        SONDE_ASSIGN(parts.emplace_back(), read_up_to(disk, kMiB));
    }
    SONDE_TRY(file_.truncate(0));
    backlog_.insert(backlog_.begin(), std::move_iterator(parts.begin()),
                    std::move_iterator(parts.end()));
    backlog_size_ += std::exchange(size_on_disk_, 0);
    Result<> saved = save();
    if (!saved) write_backlog();
    return saved;
}

Result<File> JournalFile::copy_to(std::string_view path) const {
    SONDE_ASSIGN(File copy,
                 create_numbered(journal_stem(path), formats::kJournalEnding, [](const auto&) {}));
    mark_in_use(copy);
    for (auto original = read_back();;) {
        auto part = read_up_to(*original, kMiB);
        if (part && part->empty()) return copy;
        if (Result<> written = part ? copy.write(*part) : part.error(); !written) {
            remove_own_file(copy);
            return written.error();
        }
    }
}

void JournalFile::rescue_backlog() {
    if (backlog_.empty() || feedback_ == nullptr || std::exchange(has_rescued_, true)) return;
    std::string temporary = environment_variable("TMPDIR");
    auto copy = copy_to(base_name(path()));
    if (!copy) copy = copy_to(join_path(temporary.empty() ? "/tmp" : temporary, base_name(path())));
    feedback_->note(
        copy ? format("{} lacks its end, so a whole copy is saved as {}", path(), copy->path())
             : format("lost: the last {} of {}, for lack of room", size_text(backlog_size_),
                      path()));
}

Result<> JournalFile::restore() {
    write_backlog();
    if (has_its_name(file_)) {
        rescue_backlog();
        return {};
    }
    auto copy = copy_to(path());
    if (!copy) copy = copy_to(base_name(path()));
    if (!copy) return copy.error();
    file_ = *std::move(copy);
    size_on_disk_ += std::exchange(backlog_size_, 0);
    backlog_.clear();
    disk_status_ = {};
    return {};
}

Result<std::string> JournalFile::keep_as(const std::string& output) {
    SONDE_TRY(writer_.flush());
    SONDE_TRY(restore());
    SONDE_TRY(disk_status_);
    if (replaces_ == FileVersion{}) return path();
    FileVersion there = version_of(output);
    if (path() == output || (there != replaces_ && there != FileVersion{})) return path();
    SONDE_TRY(rename_file(path(), output));
    return output;
}

void JournalFile::remove() const { remove_own_file(file_); }

}  // namespace sonde::record
