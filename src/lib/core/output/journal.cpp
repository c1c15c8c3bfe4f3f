#include "lib/core/output/journal.hpp"

#include "os/files/own_files.hpp"

namespace sonde::lib {

Result<std::shared_ptr<Journal>> Journal::begin(File file, std::string output, uint64_t limit,
                                                Place place) {
    auto journal = std::make_shared<Journal>(std::move(file), std::move(output), limit, place);
    std::ignore = journal->writer_.flush();
    SONDE_TRY(journal->write_backlog());
    return journal;
}

Journal::~Journal() {
    if (is_in_refuge()) remove_own_file(file_);
}

void Journal::write(const journal::Event& event) {
    bool begins_segment = std::holds_alternative<journal::RecordingEvent>(event);
    bool recovers = begins_segment && !flush();
    if (recovers) is_dropping_ = false;
    bool is_sample = std::holds_alternative<journal::SampleEvent>(event) ||
                     std::holds_alternative<journal::AllocationEvent>(event);
    bool is_marker = std::holds_alternative<journal::MarkerEvent>(event);
    pending_.samples += is_sample ? 1 : 0;
    pending_.markers += is_marker ? 1 : 0;
    has_content_ |= is_sample || is_marker;
    has_pending_ = true;
    writer_.write(event);
    if (!recovers) return;
    for (const journal::Event& loss : untold_losses()) writer_.write(loss);
    telling_ = dropped_;
}

bool Journal::flush() {
    std::ignore = writer_.flush();
    has_pending_ = false;
    std::ignore = write_backlog();
    return !is_dropping_;
}

Result<> Journal::write(Bytes chunk) {
    constexpr size_t kLargestBacklog = 8 * kMiB;
    // One burst can pass a smaller one before the session has ended the period.
    constexpr uint64_t kSmallestLimit = kMiB;
    std::ignore = write_backlog();
    is_dropping_ |= size_ + backlog_.size() + chunk.size() > std::max(limit_, kSmallestLimit) ||
                    backlog_.size() >= kLargestBacklog;
    if (is_dropping_) {
        dropped_ = {dropped_.samples + pending_.samples, dropped_.markers + pending_.markers};
        telling_ = told_;
    } else {
        backlog_.insert(backlog_.end(), chunk.begin(), chunk.end());
        told_ = telling_;
    }
    pending_ = {};
    return {};
}

Result<> Journal::write_backlog() {
    if (backlog_.empty()) return {};
    // Where descriptors are shared, the host may have put a file of its own under that number.
    SONDE_ASSIGN(FileStatus status, file_.status());
    if (inode_.value_or(status.inode) != status.inode)
        return fail("the program has closed {}", file_.path());
    inode_ = status.inode;
    if (is_torn_) SONDE_TRY(file_.truncate(size_));
    Result<> written = file_.write(backlog_);
    is_torn_ = !written && !file_.truncate(size_);
    if (!written) return written;
    size_ += std::exchange(backlog_, {}).size();
    return {};
}

Result<> Journal::read(const Content& content, journal::EventSink& sink) const {
    FileRange written(file_, 0, content.size);
    SONDE_ASSIGN(journal::JournalEnd end, journal::read_journal(written, sink));
    MemoryInput waiting(content.backlog);
    SONDE_TRY(journal::read_more_journal(waiting, sink, end));
    return {};
}

std::vector<journal::Event> Journal::untold_losses() const {
    std::vector<journal::Event> losses;
    if (dropped_.samples > told_.samples)
        losses.emplace_back(
            journal::LossEvent{journal::LossCause::kNotWritten, dropped_.samples - told_.samples});
    if (dropped_.markers > told_.markers)
        losses.emplace_back(
            journal::LossEvent{journal::LossCause::kMarkers, dropped_.markers - told_.markers});
    return losses;
}

}  // namespace sonde::lib
