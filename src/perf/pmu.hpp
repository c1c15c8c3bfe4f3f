#pragma once

#include "sonde/perf/builder.hpp"

namespace sonde::perf {

/// Builds an event of one of the units in /sys/bus/event_source/devices.
class PmuEvent {
public:
    /// `terms` is what stands between the slashes of "pmu/term=value,alias/".
    static Result<Builder> parse(std::string_view pmu, std::string_view terms, Kernel& kernel);
    /// For "page-faults/period=10/".
    static Result<Builder> add_to(Builder event, std::string_view terms, Kernel& kernel);
    /// The first unit that lists the event `alias`; empty if none does.
    static std::string owner_of(std::string_view alias, Kernel& kernel);

private:
    PmuEvent(std::string_view pmu, Kernel& kernel);
    std::optional<std::string> file(const std::string& name) const;
    Result<> add_terms(std::string_view terms, bool within_alias);
    Result<> add_alias(const std::string& alias, const std::string& terms);
    Result<> set(const std::string& term, uint64_t value);

    std::string pmu_;
    Kernel& kernel_;
    Builder builder_{perf_event_attr{}};
    /// The terms whose values an alias leaves for the user to give.
    std::vector<std::string> open_terms_;
    std::vector<std::string> given_terms_;
};

}  // namespace sonde::perf
