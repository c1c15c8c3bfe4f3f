#include "session/journal.hpp"

namespace sonde::session {
namespace {

using WriterStart = journal::JournalWriter::Start;

uint64_t size_of(const File& file) {
    auto status = file.status();
    return status ? status->size : 0;
}

}  // namespace

EventCounts& EventCounts::operator+=(const EventCounts& other) {
    samples += other.samples;
    markers += other.markers;
    return *this;
}

std::vector<journal::Event> EventCounts::as_losses() const {
    using journal::LossCause;
    std::vector<journal::Event> losses;
    if (samples != 0) losses.emplace_back(journal::LossEvent{LossCause::kNotWritten, samples});
    if (markers != 0) losses.emplace_back(journal::LossEvent{LossCause::kMarkers, markers});
    return losses;
}

class Journal::Reader final : public Input {
public:
    Reader(const File& file, const Snapshot& snapshot) : disk_(file, 0, snapshot.size_on_disk) {
        for (const auto& chunk : snapshot.chunks) chunks_.emplace_back(*chunk);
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

Journal::Journal(File file, std::string output, JournalLimits limits)
    : file_(std::move(file)),
      output_(std::move(output)),
      limits_(limits),
      size_on_disk_(size_of(file_)),
      writer_(*this, size_on_disk_ == 0 ? WriterStart::kNewFile : WriterStart::kAfterChunks) {}

void Journal::write(const journal::Event& event) {
    if (std::holds_alternative<journal::SampleEvent>(event) ||
        std::holds_alternative<journal::AllocationEvent>(event)) {
        pending_.samples++;
        has_content_ = true;
    } else if (std::holds_alternative<journal::MarkerEvent>(event)) {
        pending_.markers++;
        has_content_ = true;
    } else if (const auto* loss = std::get_if<journal::LossEvent>(&event)) {
        if (loss->cause == journal::LossCause::kNotWritten) pending_losses_.samples += loss->count;
        if (loss->cause == journal::LossCause::kMarkers) pending_losses_.markers += loss->count;
    }
    bool may_resume = limits_.resumes && std::holds_alternative<journal::RecordingEvent>(event);
    if (may_resume) {
        std::ignore = flush();
        is_dropping_ = false;
    }
    has_unflushed_ = true;
    writer_.write(event);
    if (!may_resume) return;
    for (const journal::Event& loss : take_unreported().as_losses()) write(loss);
}

Result<> Journal::flush() {
    has_unflushed_ = false;
    return writer_.flush();
}

Result<> Journal::write(Bytes chunk) {
    // With a smaller limit, one burst could pass it before the owner has ended the period.
    constexpr uint64_t kSmallestLimit = kMiB;
    write_backlog();
    if (chunk.empty()) return {};
    is_dropping_ |= size() + chunk.size() > std::max(limits_.size, kSmallestLimit) ||
                    backlog_size_ >= limits_.backlog;
    EventCounts accounts_for = std::exchange(pending_losses_, {});
    accounts_for += pending_;
    if (is_dropping_) {
        dropped_ += pending_;
        unreported_ += accounts_for;
    } else {
        store(chunk, accounts_for);
    }
    pending_ = {};
    return {};
}

void Journal::store(Bytes chunk, const EventCounts& accounts_for) {
    if (backlog_.empty()) {
        disk_status_ = write_to_disk(chunk);
        if (disk_status_) return;
    }
    backlog_.push_back({std::make_shared<Buffer>(chunk.begin(), chunk.end()), accounts_for});
    backlog_size_ += chunk.size();
}

void Journal::write_backlog() {
    for (; !backlog_.empty(); backlog_.pop_front()) {
        disk_status_ = write_to_disk(*backlog_.front().bytes);
        if (!disk_status_) return;
        backlog_size_ -= backlog_.front().bytes->size();
    }
}

Result<> Journal::write_to_disk(Bytes chunk) {
    // Where libsonde shares its descriptors, the host may have reused this one for its own file.
    SONDE_ASSIGN(FileStatus status, file_.status());
    if (inode_.value_or(status.inode) != status.inode)
        return fail("the program has closed {}", file_.path());
    inode_ = status.inode;
    if (is_torn_) SONDE_TRY(file_.truncate(size_on_disk_));
    Result<> written = file_.write(chunk);
    is_torn_ = !written && !file_.truncate(size_on_disk_);
    if (written) size_on_disk_ += chunk.size();
    return written;
}

Buffer Journal::encode_tail(std::span<const journal::Event> events) const {
    MemoryOutput encoded;
    journal::JournalWriter writer(encoded, WriterStart::kAfterChunks);
    for (const journal::Event& loss : unreported_.as_losses()) writer.write(loss);
    for (const journal::Event& event : events) writer.write(event);
    std::ignore = writer.flush();
    return std::move(encoded.bytes);
}

void Journal::append_tail(std::span<const journal::Event> events) {
    std::ignore = flush();
    Buffer tail = encode_tail(events);
    if (!tail.empty()) store(tail, take_unreported());
}

void Journal::drop_backlog() {
    for (const Chunk& chunk : backlog_) unreported_ += chunk.accounts_for;
    backlog_.clear();
    backlog_size_ = 0;
    is_dropping_ = true;
}

Journal::Snapshot Journal::snapshot(std::span<const journal::Event> tail) const {
    Snapshot snapshot{size_on_disk_};
    for (const Chunk& chunk : backlog_) snapshot.chunks.push_back(chunk.bytes);
    snapshot.chunks.push_back(std::make_shared<Buffer>(encode_tail(tail)));
    return snapshot;
}

std::unique_ptr<Input> Journal::open(const Snapshot& snapshot) const {
    return std::make_unique<Reader>(file_, snapshot);
}

Result<> Journal::copy(const Snapshot& snapshot, Output& output) const {
    for (Reader input(file_, snapshot);;) {
        SONDE_ASSIGN(Buffer part, read_up_to(input, kMiB));
        if (part.empty()) return {};
        SONDE_TRY(output.write(part));
    }
}

Result<> Journal::replay(journal::EventSink& sink) const {
    Snapshot content = snapshot();
    SONDE_TRY(journal::read_journal(*open(content), sink));
    return {};
}

File Journal::move_to(File copy) {
    size_on_disk_ = size_of(copy);
    backlog_.clear();
    backlog_size_ = 0;
    unreported_ = {};
    disk_status_ = {};
    is_torn_ = false;
    inode_.reset();
    return std::exchange(file_, std::move(copy));
}

Result<> Journal::lend_disk_space(const std::function<Result<>()>& save) {
    std::vector<Chunk> parts;
    for (FileRange disk(file_, 0, size_on_disk_);;) {
        SONDE_ASSIGN(Buffer part, read_up_to(disk, kMiB));
        if (part.empty()) break;
        parts.push_back({std::make_shared<Buffer>(std::move(part))});
    }
    SONDE_TRY(file_.truncate(0));
    backlog_.insert(backlog_.begin(), parts.begin(), parts.end());
    backlog_size_ += std::exchange(size_on_disk_, 0);
    Result<> saved = save();
    if (!saved) write_backlog();
    return saved;
}

}  // namespace sonde::session
