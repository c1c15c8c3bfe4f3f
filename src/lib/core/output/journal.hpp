#pragma once

#include <algorithm>
#include <memory>

#include "journal/journal.hpp"
#include "os/files/file.hpp"

namespace sonde::lib {

/// The journal of one period. It outlasts a full disk: the file stays whole, and what cannot be
/// written waits in memory. What does not fit there either is counted, and writing can go on with a
/// new segment.
class Journal final : public journal::EventSink, private Output {
public:
    /// One in a refuge is deleted along with this object.
    enum class Place : bool { kUsual, kRefuge };

    /// Writes the header. `output` is what the journal is to become, and `limit` its largest size.
    static Result<std::shared_ptr<Journal>> begin(File file, std::string output, uint64_t limit,
                                                  Place place = Place::kUsual);
    Journal(File file, std::string output, uint64_t limit, Place place = Place::kUsual)
        : file_(std::move(file)), output_(std::move(output)), limit_(limit), place_(place) {}
    Journal(const Journal&) = delete;
    Journal& operator=(const Journal&) = delete;
    ~Journal() override;

    void write(const journal::Event& event) override;
    /// False if something was dropped. It then drops all until the next segment begins.
    bool flush();

    File& file() { return file_; }
    const std::string& output() const { return output_; }
    /// All that was flushed up to some moment.
    struct Content {
        /// Of the part that is in the file, which never changes again.
        uint64_t size = 0;
        Buffer backlog;
    };
    Content content() const { return {size_, backlog_}; }
    /// Any thread may call it.
    Result<> read(const Content& content, journal::EventSink& sink) const;
    /// What is left of its limit, and the limit.
    uint64_t room() const { return limit_ - std::min(limit_, size_ + backlog_.size()); }
    uint64_t limit() const { return limit_; }
    bool is_in_refuge() const { return place_ == Place::kRefuge; }
    /// Whether the file has refused some of it.
    bool is_behind() const { return !backlog_.empty(); }
    bool has_pending() const { return has_pending_ || !backlog_.empty(); }
    /// Whether it was given any sample or marker.
    bool has_content() const { return has_content_; }
    /// Events that tell of what was dropped, and are not in the file.
    std::vector<journal::Event> untold_losses() const;
    uint64_t dropped_samples() const { return dropped_.samples; }
    uint64_t dropped_markers() const { return dropped_.markers; }

private:
    struct Counts {
        uint64_t samples = 0;
        uint64_t markers = 0;
    };
    /// Takes one chunk.
    Result<> write(Bytes chunk) override;
    Result<> write_backlog();

    File file_;
    std::string output_;
    uint64_t limit_;
    Place place_;
    uint64_t size_ = 0;
    /// Whole chunks that the file has not taken yet.
    Buffer backlog_;
    /// The file ends in part of a chunk, which would hide all that came after it.
    bool is_torn_ = false;
    std::optional<uint64_t> inode_;
    journal::JournalWriter writer_{*this};
    bool is_dropping_ = false;
    bool has_pending_ = false;
    bool has_content_ = false;
    Counts pending_;
    Counts dropped_;
    /// The part of `dropped_` that the file tells of, and that it will if the next chunk is
    /// written.
    Counts told_;
    Counts telling_;
};

}  // namespace sonde::lib
