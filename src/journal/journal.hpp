#pragma once

#include "base/stream.hpp"
#include "journal/events.hpp"

/// Events on disk, in checksummed chunks. docs/journal.md has the format.
namespace sonde::journal {

constexpr std::string_view kJournalMagic = "SONDEJNL";
constexpr std::string_view kJournalEnding = ".sonde";
constexpr uint32_t kJournalVersion = 1;
constexpr uint64_t kMaxChunkSize = kGiB;

class JournalWriter final : public EventSink {
public:
    enum class Start : uint8_t { kNewFile, kAfterChunks };
    /// Nothing reaches `output` before the first flush.
    explicit JournalWriter(Output& output, Start start = Start::kNewFile);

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
/// Goes on from an earlier reading of a journal that has grown. `input` starts at its `good_bytes`.
Result<JournalEnd> read_more_journal(Input& input, EventSink& sink, JournalEnd end);

}  // namespace sonde::journal
