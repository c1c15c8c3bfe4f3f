#pragma once

#include "app/cli/subcommand.hpp"
#include "app/record/options.hpp"

/// The options for recording without end and for pushing. Each group must outlive those it adds.
namespace sonde::cli {

class PushFlags {
public:
    /// `url_name` is the option that names the server.
    void add_to(std::vector<Option>& options, const std::string& url_name);
    bool has_url() const { return url_ != kUnset; }
    /// Whether any of the others is given.
    bool has_details() const;
    /// `defaults` serve for labels that are not given. Any error is one of usage.
    Result<exporter::Options> settle(const exporter::Labels& defaults = {}) const;

private:
    std::string url_{kUnset};
    exporter::Options given_{.spool_size = 0, .part_size = 0};
    std::string service_{kUnset};
    std::vector<std::string> labels_;
};

class RotationFlags {
public:
    void add_to(std::vector<Option>& options);
    bool rotates() const { return seconds_ != 0; }
    /// Fills in the output, the rotation, the budget and the pushing, once the subject is known.
    Result<> settle(record::Options& options) const;

private:
    double seconds_ = 0;
    double max_files_ = 0;
    uint64_t max_bytes_ = 0;
    /// Negative unless it is given.
    double budget_ = -1;
    PushFlags push_;
};

}  // namespace sonde::cli
