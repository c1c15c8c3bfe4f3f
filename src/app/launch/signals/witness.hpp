#pragma once

#include <optional>

#include "app/launch/helper.hpp"

namespace sonde::launch {

/// An idle child of Sonde's that notes the signals which it gets. Nobody addresses it, so whatever
/// it gets was sent to a whole process group or cgroup. It ends with Sonde. Only on Linux.
class Witness {
public:
    enum class Place : uint8_t { kInOurGroup, kApart };
    struct Sighting {
        Nanoseconds time = 0;
        /// 0 ends a report.
        int signal = 0;
        bool is_claimed = false;
    };

    /// `command` is what Sonde was asked to run. If no process can be started, it reports nothing.
    Witness(std::span<const std::string> command, Place place);

    /// 0 if there is no process, or it has failed to answer.
    uint32_t pid() const { return helper_ ? static_cast<uint32_t>(helper_->pid()) : 0; }
    /// Fetches the signals that the witness has got from other processes than Sonde. Forgets those
    /// that are claimed, or older than `time`.
    void collect_since(Nanoseconds time);
    /// Whether the witness has got this signal too. A real-time signal can be claimed once for each
    /// time that it came. Others are not counted, so they can be claimed until the next collection.
    bool claim(int signal);
    /// Has the witness send us SIGCONT as soon as the process `stopped` runs again. 0 cancels that.
    void wake_us_with(pid_t stopped);

private:
    bool tell(pid_t message);

    std::optional<Helper> helper_;
    std::vector<Sighting> sightings_;
};

}  // namespace sonde::launch
