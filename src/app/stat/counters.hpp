#pragma once

#include "app/stat/stat.hpp"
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
    };
    std::vector<Opened> opened_;
};

}  // namespace sonde::stat
