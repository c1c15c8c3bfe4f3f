#include "session/finishing.hpp"

#include <cerrno>

#include "base/progress_input.hpp"
#include "session/condenser.hpp"

namespace sonde::session {
namespace {

using profile::RawProfile;

Result<RawProfile> read_period(const Period& period, Feedback& feedback) {
    profile::Builder builder;
    Condenser condenser(builder);
    bool condenses = period.content.size_on_disk > period.condense_above;
    std::unique_ptr<Input> bytes = period.journal->open(period.content);
    ProgressInput input(*bytes, period.content.size_on_disk, feedback);
    SONDE_ASSIGN(journal::JournalEnd end,
                 journal::read_journal(
                     input, condenses ? static_cast<journal::EventSink&>(condenser) : builder));
    condenser.flush();
    if (condenses) builder.write(journal::NoteEvent{Condenser::kWarning});
    return formats::finish_journal(builder, end);
}

Result<RawProfile> read_symbolized(const Period& period, Feedback& feedback) {
    auto raw_profile = read_period(period, feedback);
    // An error from the system names the file already.
    if (!raw_profile && raw_profile.error().code == 0)
        return within("cannot read " + period.journal->file().path(), raw_profile.error());
    if (raw_profile) period.symbolizer(*raw_profile, feedback);
    return raw_profile;
}

std::vector<journal::Event> symbol_events(const RawProfile& raw_profile) {
    std::vector<journal::Event> events;
    for (const auto& use : raw_profile.uses) {
        // A library that got no names stays open to a later try, with other symbol folders.
        if (use.module != kNone && use.symbols && !use.symbols->entries.empty())
            events.emplace_back(journal::SymbolsEvent{use.module, use.symbols->encode()});
    }
    return events;
}

/// Returns the path, which has a suffix if another file has taken the output's name.
Result<std::string> save_file(const OutputFile& file,
                              const std::function<Result<>(Output&)>& write) {
    ReplaceOptions how = file.how;
    how.replaces_only = how.replaces_only.value_or(FileVersion{});
    auto claim = [&](const std::string& name) -> Result<std::string> {
        if (name != file.path) how.replaces_only = FileVersion{};
        SONDE_TRY(replace_file(name, how, write));
        return name;
    };
    return claim_free_name(file.encoding.stem_of(file.path), file.encoding.ending, file.suffix,
                           claim);
}

Result<std::string> save_period(const profile::Profile& profile, const OutputFile& file,
                                Journal& journal) {
    Result<std::string> saved = save_profile(profile, file);
    if (saved || !file.may_borrow_journal_space || !is_out_of_space(saved.error())) return saved;
    MemoryOutput encoded;
    std::string path;
    auto save_encoded = [&]() -> Result<> {
        SONDE_ASSIGN(path,
                     save_file(file, [&](Output& output) { return output.write(encoded.bytes); }));
        return {};
    };
    if (file.encoding.write(profile, encoded) && encoded.bytes.size() <= journal.size_on_disk() &&
        journal.lend_disk_space(save_encoded))
        return path;
    return saved;
}

}  // namespace

Result<std::string> save_profile(const profile::Profile& profile, const OutputFile& file) {
    return save_file(file, [&](Output& output) { return file.encoding.write(profile, output); });
}

bool is_out_of_space(const Error& error) {
#ifdef EDQUOT
    if (error.code == EDQUOT) return true;
#endif
    return error.code == ENOSPC;
}

Result<Finished> finish(const Period& period, const Destinations& destinations,
                        Feedback& feedback) {
    const std::optional<OutputFile>& file = destinations.file;
    bool keeps_journal = file && file->encoding.is_journal();
    SONDE_ASSIGN(RawProfile raw_profile, read_symbolized(period, feedback));
    std::vector<journal::Event> tail;
    if (keeps_journal) tail = symbol_events(raw_profile);
    Finished finished{apply_symbols(std::move(raw_profile))};
    if (destinations.annotate) destinations.annotate(finished.profile);
    if (keeps_journal) {
        for (uint64_t digest : finished.profile.recording.source_digests)
            tail.emplace_back(journal::SourceEvent{digest});
        period.journal->append_tail(tail);
        finished.path = period.journal->file().path();
    }
    // Before the file, since the exporter's spool may be on a disk that is not full.
    if (destinations.exporter) finished.exported = destinations.exporter(finished.profile);
    if (!file) SONDE_TRY(finished.exported);
    if (file && !keeps_journal) {
        feedback.progress("saving", 0, 0);
        SONDE_ASSIGN(finished.path, save_period(finished.profile, *file, *period.journal));
    }
    return finished;
}

Result<> add_symbols_to_journal(const Period& period) {
    Feedback silent;
    auto raw_profile = read_symbolized(period, silent);
    period.journal->append_tail(raw_profile ? symbol_events(*raw_profile)
                                            : std::vector<journal::Event>());
    return period.journal->disk_status();
}

Result<> write_period(const Period& period, const Encoding& encoding, Output& output) {
    Feedback silent;
    SONDE_ASSIGN(RawProfile raw_profile, read_symbolized(period, silent));
    if (!encoding.is_journal())
        return encoding.write(apply_symbols(std::move(raw_profile)), output);
    SONDE_TRY(period.journal->copy(period.content, output));
    journal::JournalWriter writer(output, journal::JournalWriter::Start::kAfterChunks);
    for (const journal::Event& event : symbol_events(raw_profile)) writer.write(event);
    return writer.flush();
}

}  // namespace sonde::session
