#include "app/launch/command.hpp"
#include "app/record/perf_data_import.hpp"
#include "debuginfo/finder.hpp"
#include "engines/perf/access.hpp"
#include "import/perf_data/perf_data.hpp"

namespace sonde::record {

bool is_perf_data(std::string_view head) { return perf_data::recognizes(head); }

Result<profile::RawProfile> read_perf_data(Input& input, const File& file,
                                           debuginfo::Options& places, const ImportOptions& import,
                                           Feedback& feedback) {
    launch::raise_descriptor_limit();
    debuginfo::Finder finder(places, feedback);
    perf_data::Options options{import.views, import.marks_switches,
                               [&](const std::string& path, const Buffer& build_id) {
                                   return finder.find_elf(path, {build_id});
                               },
                               places.symbol_folders};
    options.may_open_events = [] { return static_cast<bool>(engines::check_perf_survivable()); };
    SONDE_ASSIGN(auto imported, perf_data::read(input, &file, options, feedback));
    for (const std::string& warning : finder.take_warnings())
        imported.raw_profile.profile.recording.warn(warning);
    places.held_files = std::move(imported.held_files);
    return std::move(imported.raw_profile);
}

}  // namespace sonde::record
