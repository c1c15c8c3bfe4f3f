#include "app/record/output/journal_file.hpp"

#include <cerrno>

#include "formats/catalog/catalog.hpp"
#include "os/environment.hpp"
#include "os/files/own_files.hpp"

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

/// Returns false, and says nothing, if it is a finished one that `output` is meant to replace.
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
                             const std::function<Result<File>(const std::string&)>& create) {
    for (int number = 0;; number++) {
        auto file = create(numbered_path(stem, number, ending));
        if (file || file.error().code != EEXIST || number == kHighestNumber) return file;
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
    for (int number = 0;; number++) {
        std::string path = numbered_path(journal_stem(output), number, formats::kJournalEnding);
        Result<> created = create_at(path);
        if (created) break;
        if (created.error().code != EEXIST || number == kHighestNumber) return created.error();
        if (tell_of_other_journal(path, output, feedback) && path == output) replaces = {};
    }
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

JournalFile::JournalFile(File file, std::string home)
    : file_(std::move(file)), home_(std::move(home)) {
    mark_in_use(file_);
    if (auto status = file_.status()) size_on_disk_ = status->size;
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
    if (is_sheltered())
        guardian_.emplace(file_, [this] { JournalFile comes_home(std::move(file_), home_); });
}

void JournalFile::leave_full_shelter() {
    while (!disk_status_) {
        auto next = other_shelters_.create_next();
        if (!next) return;
        if (!copy_into(*next)) continue;
        move_to(*std::move(next));
        guard();
    }
}

void JournalFile::leave_shelter() {
    home_.clear();
    other_shelters_ = {};
    guardian_.reset();
}

Result<> JournalFile::write(Bytes chunk) {
    if (is_cut_) return {};
    if (!chunk.empty()) backlog_.emplace_back(chunk.begin(), chunk.end());
    backlog_size_ += chunk.size();
    write_backlog();
    leave_full_shelter();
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
    SONDE_ASSIGN(File copy, create_numbered(journal_stem(path), formats::kJournalEnding));
    SONDE_TRY(copy_into(copy));
    return copy;
}

Result<> JournalFile::copy_into(File& copy) const {
    mark_in_use(copy);
    for (auto original = read_back();;) {
        auto part = read_up_to(*original, kMiB);
        if (part && part->empty()) return {};
        if (Result<> written = part ? copy.write(*part) : part.error(); !written) {
            remove_own_file(copy);
            return written;
        }
    }
}

void JournalFile::move_to(File copy) {
    remove_own_file(std::exchange(file_, std::move(copy)));
    size_on_disk_ += std::exchange(backlog_size_, 0);
    backlog_.clear();
    disk_status_ = {};
    is_torn_ = false;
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

void JournalFile::link_home() {
    if (file_.path() == home_ && has_its_name(file_)) return leave_shelter();
    auto linked = create_numbered(journal_stem(home_), formats::kJournalEnding,
                                  [&](const auto& path) { return link_as(file_, path); });
    if (!linked) return;
    // A nameless file has its home for a path, and nothing to delete.
    if (file_.path() != home_) remove_own_file(file_);
    file_ = *std::move(linked);
    leave_shelter();
}

Result<> JournalFile::restore() {
    write_backlog();
    if (is_sheltered()) link_home();
    if (is_sheltered() || !has_its_name(file_)) {
        auto copy = copy_to(path());
        // Whoever asks for it by its home finds it in its shelter too.
        bool can_stay = is_sheltered() && has_its_name(file_) && open_sheltered(home_);
        if (!copy && !can_stay) copy = copy_to(base_name(path()));
        if (!copy && !has_its_name(file_)) return copy.error();
        // Its home has gone, so it is known by its own name from now on.
        if (!copy && !can_stay) leave_shelter();
        if (copy) {
            // The original is about to go.
            std::ignore = copy->sync();
            move_to(*std::move(copy));
            leave_shelter();
        } else {
            disk_status_ = copy.error();
        }
    }
    rescue_backlog();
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

void JournalFile::remove() {
    remove_own_file(file_);
    leave_shelter();
}

}  // namespace sonde::record
