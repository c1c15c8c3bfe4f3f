#pragma once

#include <map>

#include "app/stat/stat.hpp"
#include "sonde/perf/cores.hpp"
#include "sonde/perf/counter.hpp"

namespace sonde::stat {

/// The open events of one run.
class Counters {
public:
    /// Groups that this machine or this user cannot have are set aside, or lose the kernel. It
    /// fails if nothing is permitted. `groups` must outlive the counters.
    static Result<Counters> open(std::span<EventGroup> groups, std::span<const perf::Scope> scopes,
                                 perf::Kernel& kernel);

    Result<> enable();
    /// Stops them, and adds what they have counted to their rows.
    void collect();

private:
    struct Opened {
        EventGroup* group = nullptr;
        /// One for each scope.
        std::vector<perf::Group> parts;
        /// The PMU of the only kind of core that it counts on, if there is one.
        std::string core_kind;
    };
    Result<> open_timers(const perf::CoreKind& kind, const perf::Builder& leader,
                         std::span<const perf::Scope> scopes, perf::Kernel& kernel);
    uint64_t time_on(const std::string& core_kind);

    std::vector<Opened> opened_;
    /// For each kind of core that an event names, events that tell the targets' time on its CPUs.
    /// Nothing else tells time on other cores from time without room on the hardware.
    std::map<std::string, std::vector<perf::Counter>> timers_;
};

}  // namespace sonde::stat
