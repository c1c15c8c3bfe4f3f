#include "record/finish.hpp"

#include "formats/catalog/catalog.hpp"
#include "record/loading.hpp"
#include "symbols/source_roots.hpp"
#include "symbols/symbolizer.hpp"

namespace sonde::record {

Result<Saved> finish_recording(JournalFile& journal, const Options& options,
                               std::vector<trace::HeldFile> held_files, const Pushing* pushing,
                               Feedback& feedback) {
    const std::string& output = options.output;
    SONDE_ASSIGN(File file, journal.read_back());
    SONDE_ASSIGN(formats::Loaded loaded, load_file(file, feedback));
    auto* raw_profile = std::get_if<profile::RawProfile>(&loaded);
    if (raw_profile == nullptr) return fail("{} was replaced during the recording", journal.path());
    symbols::Options places = options.symbols;
    places.held_files = std::move(held_files);
    symbols::symbolicate(*raw_profile, places, feedback);

    const formats::Format* kind = formats::format_for(output);
    bool keeps_journal = kind == nullptr && !output.empty();
    if (keeps_journal) {
        for (const auto& use : raw_profile->uses) {
            // A library that got no names stays open to a later try, with other symbol folders.
            if (use.module != kNone && use.symbols && !use.symbols->entries.empty())
                journal.writer().write(trace::SymbolsEvent{use.module, use.symbols->encode()});
        }
        SONDE_TRY(journal.keep_as_output());
    }
    Saved saved{apply_symbols(std::move(*raw_profile)), keeps_journal ? journal.path() : output};
    // First, since the spool may be on a disk that has room.
    Result<> spooled = pushing != nullptr ? pushing->add(saved.profile) : Result<>();
    if (!spooled && output.empty()) return spooled.error();
    if (kind != nullptr) {
        if (options.embeds_source)
            symbols::SourceRoots(options.source_folders).embed(saved.profile, 0);
        feedback.progress("saving", 0, 0);
        SONDE_TRY(formats::save(saved.profile, *kind, {}, output));
    }
    if (!spooled)
        feedback.note(format("{} is not pushed: {}", saved.path, spooled.error().message));
    if (!keeps_journal) journal.remove();
    return saved;
}

}  // namespace sonde::record
