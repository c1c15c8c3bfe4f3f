#include "lib/push/leftovers.hpp"

#include "base/checksum.hpp"
#include "journal/journal.hpp"
#include "os/files/own_files.hpp"
#include "os/process/container.hpp"
#include "profile/building/builder.hpp"

namespace sonde::push_library {
namespace {

std::string folder_name(const exporter::Labels& labels) {
    std::string text;
    for (const auto& [key, value] : labels) {
        // A program that is restarted often gets a new container.
        if (key != os::kContainerLabel) text += format("{}={},", key, value);
    }
    return format("unfinished-{:08x}", checksum(as_bytes(text)));
}

/// The names are those that the journal holds, since the binaries may have changed.
Result<profile::Profile> read_profile(File& journal) {
    profile::Builder builder;
    SONDE_TRY(journal::read_journal(journal, builder));
    SONDE_ASSIGN(profile::RawProfile raw_profile, builder.finish());
    for (auto& use : raw_profile.uses) use.use_interim_names();
    return apply_symbols(std::move(raw_profile));
}

}  // namespace

Leftovers::Leftovers(const exporter::Spool& spool, const exporter::Labels& labels)
    : folder_(spool.path_of(folder_name(labels))) {}

std::string Leftovers::pattern() const {
    return join_path(session::literal_pattern(folder_), "%t-%p-%n.sonde");
}

Result<std::string> Leftovers::prepare_pattern() const {
    SONDE_TRY(make_output_folder(folder_));
    return pattern();
}

void Leftovers::hand_out(const std::function<Result<>(const profile::Profile&)>& take) const {
    // Another program's pusher may be processing these journals.
    auto turn = File::claim(join_path(folder_, "lock"));
    if (!turn) return;
    for (const std::string& path : session::KeptSeries(pattern(), {}).abandoned()) {
        auto journal = open_regular(path);
        auto profile = journal ? read_profile(*journal) : journal.error();
        if (profile && take(*profile)) remove_own_file(*journal);
    }
}

}  // namespace sonde::push_library
