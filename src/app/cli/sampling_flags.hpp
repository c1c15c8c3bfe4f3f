#pragma once

#include "app/cli/shared_options.hpp"
#include "app/record/options.hpp"
#include "engines/request.hpp"

namespace sonde::cli {

/// What `record` and `top` sample, and how. Any error is one of usage.
class SamplingFlags {
public:
    /// The usual rate of recordings that are long or wide.
    static constexpr double kLowRate = 99;

    /// It fills in `options`, which must outlive it.
    explicit SamplingFlags(record::Options& options) : options_(options) {}

    std::vector<Option> describe(std::string rate_help);
    /// Settles which of a command, -p, -a and --cgroup is meant.
    Result<> choose_subject(std::string_view subcommand);
    /// Settles the rest. The options' rate stays unless one is given, and their heap interval must
    /// be set already.
    Result<> settle(const RuntimeFlags& runtime_flags);
    /// True for the automatic choice.
    bool engine_can_record(engines::Measure measure) const;

private:
    Result<> choose_rate();
    Result<> choose_event();
    Result<> choose_runtimes(const RuntimeFlags& runtime_flags);

    record::Options& options_;
    std::vector<std::string> pids_;
    bool has_subprocesses_ = false;
    std::vector<std::string> cgroups_;
    /// Negative unless it is given.
    double rate_ = -1;
    std::vector<std::string> events_;
    double period_ = 0;
    bool is_on_cpu_ = false;
    std::string engine_ = "auto";
    double stack_copy_ = 0;
    double arguments_ = 0;
};

}  // namespace sonde::cli
