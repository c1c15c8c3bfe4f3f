#pragma once

#include <map>

#include "tracking/module.hpp"

namespace sonde::perf_data {

/// The perf maps and jitdumps that a recording's processes have left on this machine.
class JitFiles {
public:
    void notice(const tracking::MappedFile& file, const journal::ProcessEvent& process);
    /// A perf map has only a pid to go by, so it is read only `with_maps`. A jitdump's times serve
    /// only `with_times`, as when perf used the monotonic clock.
    void read(bool with_maps, bool with_times, Nanoseconds end, journal::EventSink& sink) const;

private:
    struct Process {
        journal::ProcessEvent event;
        bool has_own_code = false;
        std::optional<tracking::MappedFile> jitdump;
    };
    /// By id.
    std::map<uint32_t, Process> processes_;
};

}  // namespace sonde::perf_data
