#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>

#include "journal/journal.hpp"
#include "os/files/file.hpp"

namespace sonde::session {

struct JournalLimits {
    /// The limit for the file and the backlog together.
    uint64_t size = UINT64_MAX;
    uint64_t backlog = 64 * kMiB;
    /// Whether dropping ends when a new segment begins. The writer must then declare everything
    /// again in that segment, the live heap included.
    bool resumes = false;
};

struct EventCounts {
    uint64_t samples = 0;
    uint64_t markers = 0;

    EventCounts& operator+=(const EventCounts& other);
    /// The events that report so many as lost.
    std::vector<journal::Event> as_losses() const;
};

/// A journal file that is being written, and that survives a full disk.
///
/// The file only ever holds whole chunks. Chunks that the disk refuses wait in memory, in the
/// backlog. Beyond the limits, chunks are dropped and their samples are counted. The destructor
/// writes and deletes nothing, so a forked child may destroy its copy.
class Journal final : public journal::EventSink, private Output {
public:
    /// All that was flushed up to some moment. Later writes do not change it.
    struct Snapshot {
        uint64_t size_on_disk = 0;
        std::vector<std::shared_ptr<const Buffer>> chunks;
    };

    /// `output` is the file that the journal is to become, if there is one.
    explicit Journal(File file, std::string output = {}, JournalLimits limits = {});
    Journal(const Journal&) = delete;
    Journal& operator=(const Journal&) = delete;
    ~Journal() override = default;

    void write(const journal::Event& event) override;
    /// A full disk is no error here; see `disk_status`.
    Result<> flush();
    /// Flushes, and adds the unreported losses and `events`, whatever the limits are. Earlier
    /// chunks may have been dropped, so `events` may refer only to what the journal is known to
    /// hold.
    void append_tail(std::span<const journal::Event> events);
    /// Gives up the backlog, and drops all that follows.
    void drop_backlog();

    /// What the journal would hold if its flushed part were followed by `append_tail(tail)`.
    Snapshot snapshot(std::span<const journal::Event> tail = {}) const;
    /// The bytes of a snapshot, even if the file has been deleted. Another thread may read them
    /// while this one writes. The journal and the snapshot must outlive the result.
    std::unique_ptr<Input> open(const Snapshot& snapshot) const;
    Result<> copy(const Snapshot& snapshot, Output& output) const;
    /// Gives `sink` all events that were flushed, and the unreported losses.
    Result<> replay(journal::EventSink& sink) const;

    /// Goes on in `copy`, which must hold all of `snapshot()`. Returns the earlier file.
    File move_to(File copy);
    /// Takes the same file under another name.
    void rename(File link) { file_ = std::move(link); }
    /// Moves the journal into memory, so that `save` can use its disk space. Writes it back if
    /// `save` fails.
    Result<> lend_disk_space(const std::function<Result<>()>& save);

    const File& file() const { return file_; }
    const std::string& output() const { return output_; }
    /// Fails while some of what was flushed is not on the disk.
    const Result<>& disk_status() const { return disk_status_; }
    uint64_t size_on_disk() const { return size_on_disk_; }
    uint64_t backlog_size() const { return backlog_size_; }
    uint64_t size() const { return size_on_disk_ + backlog_size_; }
    uint64_t size_limit() const { return limits_.size; }
    uint64_t space_left() const { return limits_.size - std::min(limits_.size, size()); }
    bool is_dropping() const { return is_dropping_; }
    bool needs_flush() const { return has_unflushed_ || !backlog_.empty(); }
    /// Whether the journal was given any sample or marker.
    bool has_content() const { return has_content_; }
    /// The samples and markers that were dropped because of the limits.
    const EventCounts& dropped() const { return dropped_; }
    /// The losses that no event in the journal reports. It is for the caller to report them then.
    EventCounts take_unreported() { return std::exchange(unreported_, {}); }

private:
    class Reader;
    struct Chunk {
        std::shared_ptr<const Buffer> bytes;
        /// What it holds, and what its events report as lost.
        EventCounts accounts_for;
    };

    /// Takes one chunk from `writer_`.
    Result<> write(Bytes chunk) override;
    void store(Bytes chunk, const EventCounts& accounts_for);
    void write_backlog();
    /// Writes all of the chunk or nothing.
    Result<> write_to_disk(Bytes chunk);
    Buffer encode_tail(std::span<const journal::Event> events) const;

    File file_;
    std::string output_;
    JournalLimits limits_;
    uint64_t size_on_disk_;
    journal::JournalWriter writer_;
    std::optional<uint64_t> inode_;
    Result<> disk_status_;
    std::deque<Chunk> backlog_;
    uint64_t backlog_size_ = 0;
    /// The file ends in part of a chunk, which would hide all that came after it.
    bool is_torn_ = false;
    bool is_dropping_ = false;
    bool has_unflushed_ = false;
    bool has_content_ = false;
    /// What the chunk in `writer_` holds, and what it reports as lost.
    EventCounts pending_;
    EventCounts pending_losses_;
    EventCounts dropped_;
    EventCounts unreported_;
};

}  // namespace sonde::session
