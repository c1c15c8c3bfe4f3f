#include "app/record/output/finish.hpp"

#include "app/record/loading.hpp"
#include "debuginfo/listing/embedding.hpp"
#include "debuginfo/source_roots.hpp"
#include "debuginfo/symbolizer.hpp"
#include "formats/catalog/catalog.hpp"

namespace sonde::record {
namespace {

/// Whether a profile may be near the readers' limits (docs/limits.md), and so is worth reading back
/// as a check.
bool is_huge(const profile::Profile& profile) {
    constexpr uint64_t kManyRows = 8'000'000;
    constexpr uint64_t kManyFrames = 100'000'000;
    constexpr uint64_t kMuchText = 512 * kMiB;
    std::vector<uint32_t> depths;
    depths.reserve(profile.stacks.size());
    for (const profile::Stack& stack : profile.stacks) {
        depths.push_back(stack.parent == kNone ? 1 : depths[stack.parent] + 1);
        if (depths.back() > profile::kMaxStackDepth) return true;
    }
    uint64_t rows = profile.stacks.size();
    uint64_t frames = 0;
    for (const profile::Thread& thread : profile.threads) {
        rows += thread.samples.stack.size() + thread.markers.size();
        for (Index stack : thread.samples.stack) frames += stack != kNone ? depths[stack] : 0;
    }
    uint64_t text = 0;
    for (const profile::Frame& frame : profile.frames)
        text += profile.function_name(frame.function).size();
    return rows > kManyRows || frames > kManyFrames || text > kMuchText;
}

Result<> check_readable(const Saved& saved, Feedback& feedback) {
    if (!is_finished_profile(saved.path) || !is_huge(saved.profile)) return {};
    auto file = File::open_untrusted(saved.path);
    if (!file) return {};  // It may be a pipe.
    SONDE_TRY(load_file(*file, saved.path, file_size(saved.path).value_or(0), feedback));
    return {};
}

Result<session::OutputFile> output_file_for(const Options& options,
                                            std::optional<FileVersion> replaces) {
    SONDE_ASSIGN(auto encoding, session::Encoding::of(options.output, formats::all_formats()));
    // Every user's processes, and the kernel's addresses, are not for every user to read.
    bool is_private = options.whole_system || !options.cgroup.empty();
    return session::OutputFile{
        .path = options.output,
        .encoding = std::move(encoding),
        .how = {.access = is_private ? File::Access::kOwnerOnly : File::Access::kUsual,
                .is_output = true,
                .replaces_only = replaces},
        .may_borrow_journal_space = true};
}

void add_sources(profile::Profile& profile, const Options& options, bool embeds_text) {
    debuginfo::SourceRoots roots(options.source_folders, profile);
    roots.vouch(profile);
    if (!embeds_text) return;
    roots.embed(profile, 0);
    debuginfo::embed_listings(profile, options.symbols);
}

Result<session::Destinations> destinations_for(const JournalFile& journal, const Options& options,
                                               const Pushing* pushing) {
    session::Destinations destinations;
    if (pushing != nullptr)
        destinations.exporter = [pushing](const auto& profile) { return pushing->add(profile); };
    if (options.output.empty()) return destinations;
    SONDE_ASSIGN(destinations.file, output_file_for(options, journal.replaces()));
    bool embeds_source = options.embeds_source && !destinations.file->encoding.is_journal();
    destinations.annotate = [&options, embeds_source](profile::Profile& profile) {
        add_sources(profile, options, embeds_source);
    };
    return destinations;
}

}  // namespace

session::Symbolizer make_symbolizer(const Options& options,
                                    std::vector<tracking::HeldFile> held_files) {
    return [&options, files = std::move(held_files)](profile::RawProfile& raw_profile,
                                                     Feedback& feedback) {
        debuginfo::Options places = options.symbols;
        places.held_files = files;
        debuginfo::symbolicate(raw_profile, places, feedback);
    };
}

Result<std::string> save_as_new_file(profile::Profile& profile, const Options& options) {
    SONDE_ASSIGN(session::OutputFile file, output_file_for(options, FileVersion{}));
    // Whatever has the name keeps it: a link, a pipe, or a file that this user may not write.
    for (int attempt = 1; file_size(file.path); attempt++)
        file.path = session::suffixed_name(file.encoding.stem_of(options.output),
                                           file.encoding.ending, file.suffix, attempt);
    add_sources(profile, options, options.embeds_source);
    return session::save_profile(profile, file);
}

Result<Saved> finish_recording(JournalFile& journal, const Options& options,
                               const session::Symbolizer& symbolizer, const Pushing* pushing,
                               Feedback& feedback) {
    const std::string& output = options.output;
    std::vector<journal::Event> notes;
    if (journal.journal()->is_dropping())
        notes.emplace_back(journal::NoteEvent{"the disk was full, so the end was not recorded"});
    session::Period period{journal.journal(), journal.journal()->snapshot(notes), symbolizer};
    SONDE_ASSIGN(session::Destinations destinations, destinations_for(journal, options, pushing));
    SONDE_ASSIGN(session::Finished finished, session::finish(period, destinations, feedback));
    Saved saved{std::move(finished.profile), std::move(finished.path)};

    bool keeps_journal = destinations.file && destinations.file->encoding.is_journal();
    if (keeps_journal) {
        SONDE_ASSIGN(saved.path, journal.keep_as(output));
    } else if (Result<> readable = check_readable(saved, feedback); !readable) {
        keeps_journal = static_cast<bool>(journal.restore());
        feedback.note(format("{}. It is too large, so its journal is kept: sonde report {}",
                             readable.error().message, journal.path()));
    }
    if (saved.path != output)
        feedback.note(
            format("{} is another's by now, and is kept. This profile is {}", output, saved.path));
    const Result<>& exported = finished.exported;
    if (!exported)
        feedback.note(format("{} is not pushed: {}", saved.path, exported.error().message));
    // With rotation, a journal that is left on the disk is retried later.
    bool is_pushed_later =
        !exported && session::is_out_of_space(exported.error()) && options.rotation != 0;
    if (!keeps_journal && !is_pushed_later) journal.remove();
    return saved;
}

}  // namespace sonde::record
