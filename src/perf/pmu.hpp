#pragma once

#include "sonde/perf/cores.hpp"

namespace sonde::perf {

/// A hardware, software, cache or raw event by its name, without modifiers.
std::optional<Builder> parse_generic(std::string_view name);

/// Builds an event of one of the units in /sys/bus/event_source/devices.
class PmuEvent {
public:
    /// `terms` is what stands between the slashes of "pmu/term=value,alias/".
    static Result<Builder> parse(std::string_view pmu, std::string_view terms, Kernel& kernel);
    /// For "page-faults/period=10/".
    static Result<Builder> add_to(Builder event, std::string_view terms, Kernel& kernel);
    /// The units that list the event `alias`.
    static std::vector<std::string> owners_of(std::string_view alias, Kernel& kernel);
    /// In sorted order.
    static std::vector<std::string> all_pmus(Kernel& kernel);
    static std::optional<std::string> file_of(const std::string& pmu, const std::string& name,
                                              Kernel& kernel);

private:
    PmuEvent(std::string_view pmu, Kernel& kernel);
    std::optional<std::string> file(const std::string& name) const;
    Result<> add_terms(std::string_view terms, bool within_alias);
    Result<> add_alias(const std::string& alias, const std::string& terms);
    bool choose_generic(const std::string& term);
    Result<> set(const std::string& term, uint64_t value);

    std::string pmu_;
    Kernel& kernel_;
    /// Set if the unit is one of several kinds of core.
    std::optional<CoreKind> kind_;
    Builder builder_{perf_event_attr{}};
    /// The terms whose values an alias leaves for the user to give.
    std::vector<std::string> open_terms_;
    std::vector<std::string> given_terms_;
};

}  // namespace sonde::perf
