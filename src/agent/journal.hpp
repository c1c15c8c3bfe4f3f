#pragma once

#include <memory>

#include "base/file.hpp"
#include "trace/journal.hpp"

namespace sonde::agent {

/// The journal of one period. It outlasts a full disk: what cannot be written is counted, the file
/// stays whole, and writing can go on with a new segment.
class Journal final : public trace::EventSink, private Output {
public:
    /// Writes the header. `output` is what the journal is to become, and `limit` its largest size.
    static Result<std::shared_ptr<Journal>> begin(File file, std::string output, uint64_t limit);
    Journal(File file, std::string output, uint64_t limit)
        : file_(std::move(file)), output_(std::move(output)), limit_(limit) {}

    void write(const trace::Event& event) override;
    /// False if something was dropped. It then drops all until the next segment begins.
    bool flush();

    File& file() { return file_; }
    const std::string& output() const { return output_; }
    /// Of the part that is written, which never changes again.
    uint64_t size() const { return size_; }
    bool has_pending() const { return has_pending_; }
    /// Whether it was given any sample or marker.
    bool has_content() const { return has_content_; }
    /// Events that tell of what was dropped, and are not in the file.
    std::vector<trace::Event> untold_losses() const;
    uint64_t dropped_samples() const { return dropped_.samples; }
    uint64_t dropped_markers() const { return dropped_.markers; }

private:
    struct Counts {
        uint64_t samples = 0;
        uint64_t markers = 0;
    };
    /// Takes one chunk.
    Result<> write(Bytes chunk) override;

    File file_;
    std::string output_;
    uint64_t limit_;
    uint64_t size_ = 0;
    trace::JournalWriter writer_{*this};
    std::optional<Error> failure_;
    bool has_pending_ = false;
    bool has_content_ = false;
    Counts pending_;
    Counts dropped_;
    /// The part of `dropped_` that the file tells of, and that it will if the next chunk is
    /// written.
    Counts told_;
    Counts telling_;
};

}  // namespace sonde::agent
