#include "record/finish.hpp"

#include <algorithm>

#include "formats/catalog/catalog.hpp"
#include "symbols/by_path.hpp"
#include "symbols/source_roots.hpp"
#include "symbols/symbolizer.hpp"

namespace sonde::record {
namespace {

class ProgressInput final : public Input {
public:
    ProgressInput(File& file, uint64_t size, Feedback& feedback)
        : file_(file), size_(size), feedback_(feedback) {}

    Result<size_t> read(std::span<uint8_t> into) override {
        feedback_.progress("reading samples", done_, size_);
        done_ += into.size();
        return file_.read(into);
    }

private:
    File& file_;
    uint64_t size_;
    uint64_t done_ = 0;
    Feedback& feedback_;
};

Result<formats::Loaded> load_file(Result<File> opened, Feedback& feedback) {
    SONDE_ASSIGN(File file, std::move(opened));
    SONDE_ASSIGN(FileStatus status, file.status());
    ProgressInput input(file, status.size, feedback);
    auto loaded = formats::load(input);
    // An error from the system names the file already.
    if (!loaded && loaded.error().code == 0)
        return within("cannot read " + file.path(), loaded.error());
    return loaded;
}

}  // namespace

Result<profile::Profile> load_profile(const std::string& path, const symbols::Options& options,
                                      Feedback& feedback) {
    SONDE_ASSIGN(File file, File::open(path == "-" ? "/dev/stdin" : path));
    SONDE_ASSIGN(FileStatus status, file.status());
    SONDE_ASSIGN(formats::Loaded loaded, load_file(std::move(file), feedback));
    auto* raw_profile = std::get_if<profile::RawProfile>(&loaded);
    bool was_named = raw_profile == nullptr ||
                     std::ranges::any_of(raw_profile->uses,
                                         [](const auto& use) { return use.symbols.has_value(); });
    if (raw_profile != nullptr) {
        symbols::symbolicate(*raw_profile, options, feedback);
        loaded = apply_symbols(std::move(*raw_profile));
    }
    auto& named = std::get<profile::Profile>(loaded);
    if (named.lacks_symbols) symbols::identify_by_path(named, options, status.modified);
    if (named.lacks_symbols || (was_named && options.names_places()))
        symbols::add_lines(named, options, feedback);
    return std::move(named);
}

Result<Saved> finish_recording(JournalFile& journal, const Options& options,
                               std::vector<trace::HeldFile> held_files, Feedback& feedback) {
    const std::string& output = options.output;
    SONDE_ASSIGN(formats::Loaded loaded, load_file(journal.read_back(), feedback));
    auto* raw_profile = std::get_if<profile::RawProfile>(&loaded);
    if (raw_profile == nullptr) return fail("{} was replaced during the recording", journal.path());
    symbols::Options places = options.symbols;
    places.held_files = std::move(held_files);
    symbols::symbolicate(*raw_profile, places, feedback);

    const formats::Format* format = formats::format_for(output);
    if (format == nullptr) {
        for (const auto& use : raw_profile->uses) {
            // A library that got no names stays open to a later try, with other symbol folders.
            if (use.module != kNone && use.symbols && !use.symbols->entries.empty())
                journal.writer().write(trace::SymbolsEvent{use.module, use.symbols->encode()});
        }
        SONDE_TRY(journal.keep_as_output());
        return Saved{apply_symbols(std::move(*raw_profile)), journal.path()};
    }
    Saved saved{apply_symbols(std::move(*raw_profile)), output};
    if (options.embeds_source) symbols::SourceRoots(options.source_folders).embed(saved.profile, 0);
    feedback.progress("saving", 0, 0);
    SONDE_TRY(formats::save(saved.profile, *format, {}, output));
    journal.remove();
    return saved;
}

}  // namespace sonde::record
