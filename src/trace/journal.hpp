#pragma once

#include "base/stream.hpp"
#include "trace/events.hpp"

/// Events on disk, in checksummed chunks. docs/journal.md has the format.
namespace sonde::trace {

constexpr std::string_view kJournalMagic = "SONDEJNL";
constexpr uint32_t kJournalVersion = 1;
constexpr uint64_t kMaxChunkSize = kGiB;

class JournalWriter final : public EventSink {
public:
    /// Nothing reaches `output` before the first flush.
    explicit JournalWriter(Output& output);

    void write(const Event& event) override;
    /// Writes what is pending as one chunk. After a failure, writes nothing more and repeats it.
    Result<> flush();

private:
    Output& output_;
    Buffer pending_;
    Buffer event_;
    Buffer chunk_;
    Result<> status_;
};

struct JournalEnd {
    /// The last chunk was incomplete or failed its checksum, and was dropped with all after it.
    bool torn = false;
    /// The length of the part that was read.
    uint64_t good_bytes = 0;
    /// An EndEvent was read.
    bool finished = false;
};

/// Gives `sink` every event up to the first damage. Events and fields that a later version added
/// are skipped. The indexes in events are not checked.
Result<JournalEnd> read_journal(Input& input, EventSink& sink);

}  // namespace sonde::trace
