#pragma once

#include "base/feedback.hpp"
#include "os/files/replacement.hpp"
#include "profile/building/builder.hpp"
#include "session/encoding.hpp"
#include "session/journal.hpp"
#include "session/series.hpp"

/// Turning a period's journal into a profile. The caller brings the symbolizer and the
/// destinations, since libsonde links neither the readers of debug info nor the exporter.
namespace sonde::session {

/// Sets the symbols of a profile's libraries.
using Symbolizer = std::function<void(profile::RawProfile&, Feedback&)>;

/// A period's samples up to some moment. Another thread than the journal's writer may read them.
struct Period {
    std::shared_ptr<Journal> journal;
    Journal::Snapshot content;
    Symbolizer symbolizer;
    /// A larger journal is condensed as it is read, to bound the memory that its profile takes.
    uint64_t condense_above = UINT64_MAX;
};

struct OutputFile {
    std::string path;
    Encoding encoding;
    /// For the case that another file has taken the path meanwhile.
    NameSuffix suffix = NameSuffix::kNumber;
    /// `replaces_only` is the file that was at `path` when the recording began, if there was one.
    ReplaceOptions how;
    /// On a full disk, the journal moves into memory if its space would hold the profile.
    bool may_borrow_journal_space = false;
};

/// Where a finished profile goes. Each member may be empty.
struct Destinations {
    /// Adds to the profile before it goes anywhere.
    std::function<void(profile::Profile&)> annotate;
    std::function<Result<>(const profile::Profile&)> exporter;
    std::optional<OutputFile> file;
};

struct Finished {
    profile::Profile profile;
    /// Where it was saved. Empty without a file.
    std::string path;
    /// The exporter's failure, where the file has been saved all the same.
    Result<> exported;
};

/// Symbolizes a period that has ended, and gives its profile to the destinations. If the file is to
/// be a journal, the period's journal gets the symbols. It never deletes the journal.
Result<Finished> finish(const Period& period, const Destinations& destinations, Feedback& feedback);

/// Returns the path, which has a suffix if another file has the output's name.
Result<std::string> save_profile(const profile::Profile& profile, const OutputFile& file);

/// Adds the symbols to the journal of a period that has ended, so that it can be read without the
/// binaries. Fails unless the journal is then whole on the disk.
Result<> add_symbols_to_journal(const Period& period);

/// Writes the period with its symbols, and leaves its journal as it is.
Result<> write_period(const Period& period, const Encoding& encoding, Output& output);

bool is_out_of_space(const Error& error);

}  // namespace sonde::session
