#pragma once

#include <map>

#include "base/error.hpp"

/// Sending profiles to Grafana Pyroscope, through a spool on disk.
namespace sonde::exporter {

using Labels = std::map<std::string, std::string>;
constexpr const char* kServiceLabel = "service_name";

struct Options {
    /// The server's root, or its /ingest.
    std::string url;
    /// The labels of every profile. Without kServiceLabel, each process is a service.
    Labels labels;
    /// The label `host`, unless `labels` has one.
    std::string host;
    std::string tenant;
    /// A file that holds a token, or USER:PASSWORD.
    std::string credentials_file;
    /// The spool's folder. `settle` replaces it with the subfolder for this server and tenant.
    std::string spool;
    uint64_t spool_size = 256 * kMiB;
    /// The largest size of a part before compression. The default is half of the burst that a
    /// server allows by default.
    uint64_t part_size = kMiB;
    /// Profiles are dated now, and not when they were recorded.
    bool dates_now = false;
};

/// The server takes 30 labels in all, of which some are for the labels of samples.
constexpr size_t kMaxLabels = 14;
constexpr size_t kMaxLabelSize = 1024;
constexpr uint64_t kSmallestPart = 16 * kKiB;

/// Takes KEY=VALUE. An empty value keeps Sonde from adding a label with that key.
Result<> add_label(Options& options, std::string_view text);
/// Checks the options, and fills in what the environment and the defaults give. No message shows a
/// secret.
Result<> settle(Options& options);

/// `text` with "_" for what the server does not allow in the name of a label or a metric.
std::string plain_name(std::string_view text);

}  // namespace sonde::exporter
