#include "app/cli/continuous_flags.hpp"

#include <cmath>

#include "app/launch/command.hpp"
#include "os/clock.hpp"
#include "os/process/container.hpp"
#include "session/budget.hpp"
#include "session/file_series.hpp"

namespace sonde::cli {
namespace {

/// A command is one service, in our own container.
exporter::Labels labels_for(std::span<const std::string> command) {
    auto program = std::ranges::find_if_not(command, is_assignment);
    if (program == command.end()) return {};
    exporter::Labels labels{{exporter::kServiceLabel, printable(base_name(*program))}};
    if (std::string id = os::own_container(); !id.empty()) labels.emplace(os::kContainerLabel, id);
    return labels;
}

}  // namespace

void PushFlags::add_to(std::vector<Option>& options, const std::string& url_name) {
    add_group(
        options, "Pushing",
        {{url_name, "URL", "The Pyroscope server, such as http://pyroscope:4040", &url_},
         {"--service", "NAME", "The service's name (that of the command, or of each process)",
          &service_},
         {"--tag", "KEY=VALUE", "A label for every profile, beside host and container (repeatable)",
          Texts{&labels_}},
         {"--tenant", "NAME", "The tenant, for X-Scope-OrgID", &given_.tenant},
         {"--credentials", "FILE", "A file with a token or USER:PASSWORD",
          &given_.credentials_file},
         {"--spool", "DIR", "Where profiles wait for the server (in the user's cache)",
          &given_.spool},
         {"--spool-size", "BYTES", "The most that may wait there (256M)", Size{&given_.spool_size}},
         {"--part-size", "BYTES", "The most that one request carries, before compression (1M)",
          Size{&given_.part_size}}});
}

bool PushFlags::has_details() const {
    return service_ != kUnset || !labels_.empty() || !given_.tenant.empty() ||
           !given_.credentials_file.empty() || !given_.spool.empty() || given_.spool_size != 0 ||
           given_.part_size != 0;
}

Result<exporter::Options> PushFlags::settle(const exporter::Labels& defaults) const {
    exporter::Options options = given_;
    if (has_url()) options.url = url_;
    if (options.spool_size == 0) options.spool_size = exporter::Options().spool_size;
    if (options.part_size == 0) options.part_size = exporter::Options().part_size;
    if (service_ != kUnset)
        SONDE_TRY(exporter::add_label(options, format("{}={}", exporter::kServiceLabel, service_)));
    for (const std::string& label : labels_) SONDE_TRY(exporter::add_label(options, label));
    options.labels.insert(defaults.begin(), defaults.end());
    SONDE_TRY(exporter::settle(options));
    return options;
}

void RotationFlags::add_to(std::vector<Option>& options) {
    add_group(options, "Recording without end",
              {{"--rotate", "SECONDS",
                "Save a profile for each period, at 99 Hz. -o then takes %n and %t",
                Number{&seconds_, 0.1, kLongestDuration}},
               {"--max-files", "N", "Delete the oldest profiles beyond this many (100)",
                Number{&max_files_, 1, 1e6, true}},
               {"--max-bytes", "BYTES", "Delete the oldest profiles beyond this size in all (256M)",
                Size{&max_bytes_}},
               {"--cpu-budget", "PERCENT",
                "Lower the rate to keep Sonde within this share of all CPUs (1 with --rotate; 0 "
                "for no limit)",
                Number{&budget_, 0, 100}}});
    push_.add_to(options, "--push");
}

Result<> RotationFlags::settle(record::Options& options) const {
    if (!rotates() && (max_files_ != 0 || max_bytes_ != 0))
        return fail("--max-files and --max-bytes need --rotate");
    if (push_.has_url()) {
        SONDE_ASSIGN(options.push, push_.settle(labels_for(options.command)));
    } else if (push_.has_details()) {
        return fail("the options for pushing need --push URL");
    }
    options.cpu_budget = budget_ >= 0 ? budget_ : rotates() ? session::Budget::kUsualPercent : 0;
    if (options.output == kUnset)
        options.output = rotates() && options.push ? "" : record::Options().output;
    if (!rotates()) return {};
    options.rotation = std::llround(seconds_ * kSecond);
    options.rotation_origin = monotonic_now();
    if (max_files_ != 0) options.quota.files = static_cast<uint32_t>(max_files_);
    if (max_bytes_ != 0) options.quota.bytes = max_bytes_;
    return session::FileSeries::check_resumable(options.output);
}

}  // namespace sonde::cli
