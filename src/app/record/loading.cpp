#include "app/record/loading.hpp"

#include <algorithm>

#include "app/record/output/journal_file.hpp"
#include "app/record/perf_data_import.hpp"
#include "base/gzip.hpp"
#include "base/progress_input.hpp"
#include "debuginfo/by_path.hpp"
#include "debuginfo/symbolizer.hpp"
#include "formats/collapsed/collapsed.hpp"
#include "import/etl/etl.hpp"

namespace sonde::record {
namespace {

Result<profile::RawProfile> read_etl(Input& input, const ImportOptions& import) {
    etl::Options options{import.views, import.marks_switches, import.cpu};
    if (import.user_log.empty()) return etl::read(input, options);
    SONDE_ASSIGN(File file, File::open(import.user_log));
    PeekedInput second(file);
    SONDE_ASSIGN(Bytes head, second.peek(kKiB));
    if (!etl::recognizes(as_text(head)))
        return fail("its --user-etl, {}, is {}", import.user_log,
                    is_gzip(head) ? "gzipped. Unpack it" : "no log of ETW");
    options.user_log = &second;
    return etl::read(input, options);
}

/// Whether it is a regular file with no content, compressed or not.
bool is_empty(const std::string& path) {
    auto file = File::open_untrusted(path);
    auto start = file ? read_up_to(*file, kKiB) : file.error();
    if (!start || !is_gzip(*start)) return start && start->empty();
    MemoryInput compressed(*start);
    return read_gzip(compressed,
                     [&](Input& content) -> Result<> {
                         SONDE_ASSIGN(*start, read_up_to(content, 1));
                         return {};
                     }) &&
           start->empty();
}

}  // namespace

Result<formats::Loaded> load_file(Input& file, const std::string& path, uint64_t size,
                                  Feedback& feedback,
                                  std::span<const formats::TraceReader> traces) {
    ProgressInput input(file, size, feedback);
    auto loaded = formats::load(input, traces);
    // An error from the system names the file already.
    if (!loaded && loaded.error().code == 0) return within("cannot read " + path, loaded.error());
    return loaded;
}

Result<profile::Profile> load_profile(const std::string& path, debuginfo::Options options,
                                      const ImportOptions& import, Feedback& feedback) {
    // perf record --threads writes a folder.
    std::string inner = path + "/data";
    SONDE_ASSIGN(File file, path == "-" ? File::standard_input()
                                        : JournalFile::open_input(
                                              !path.empty() && file_size(inner) ? inner : path));
    SONDE_ASSIGN(FileStatus status, file.status());
    // Collapsed stacks have no header, so that is what a profile without samples looks like.
    const formats::Format* named_format = formats::format_for(path);
    if (named_format != nullptr && named_format->name == "collapsed" && is_empty(path)) {
        MemoryInput nothing({});
        return formats::read_collapsed(nothing);
    }
    bool is_trace = false;
    bool is_etl = false;
    std::array<formats::TraceReader, 2> traces{{{is_perf_data,
                                                 [&](Input& input) {
                                                     is_trace = true;
                                                     return read_perf_data(input, file, options,
                                                                           import, feedback);
                                                 }},
                                                {etl::recognizes, [&](Input& input) {
                                                     is_trace = is_etl = true;
                                                     return read_etl(input, import);
                                                 }}}};
    SONDE_ASSIGN(formats::Loaded loaded,
                 load_file(file, file.path(), status.size, feedback, traces));
    if (!is_etl && (import.cpu != journal::Cpu::kUnknown || !import.user_log.empty()))
        return fail("--user-etl and --override-arch are for ETW's logs, and {} is none", path);
    auto* raw_profile = std::get_if<profile::RawProfile>(&loaded);
    auto has_names = [](const auto& use) { return use.symbols.has_value(); };
    bool was_named =
        raw_profile == nullptr || (!is_trace && std::ranges::any_of(raw_profile->uses, has_names));
    if (raw_profile != nullptr) {
        debuginfo::symbolicate(*raw_profile, options, feedback);
        loaded = apply_symbols(std::move(*raw_profile));
    }
    auto& named = std::get<profile::Profile>(loaded);
    if (is_etl) named.recording.name = object::file_name(path);  // It has no one command.
    if (named.lacks_symbols) debuginfo::identify_by_path(named, options, status.modified);
    if (named.lacks_symbols || (was_named && options.names_places()))
        debuginfo::add_lines(named, options, feedback);
    if (!is_trace && (import.views != 0 || import.marks_switches))
        feedback.note(
            format("{} is no raw trace, so the options for threads and markers do nothing", path));
    return std::move(named);
}

}  // namespace sonde::record
