#pragma once

#include <optional>

#include "agent/control.hpp"

namespace sonde::interposers {

/// While one exists, neither libsonde nor libsonde-push has a thread in the process.
class Absence {
public:
    /// `warning` goes into the file that this ends.
    explicit Absence(const char* warning) noexcept;
    Absence(const Absence&) = delete;
    Absence& operator=(const Absence&) = delete;
    ~Absence();

private:
    /// Null unless the pusher's threads have left.
    int (*set_pusher_absent_)(int is_absent) = nullptr;
    std::optional<agent::Parking> parking_;
};

/// Makes `call`, without those threads if `is_needed`.
template <class Call>
int alone_if(bool is_needed, Call call, const char* warning = nullptr) {
    std::optional<Absence> absence;
    if (is_needed) absence.emplace(warning);
    return call();
}

/// Makes a call that starts a thread or a process. If `has_failed` says that the system had no room
/// for it, the library's threads give up theirs, and the call is made again.
template <class Call, class HasFailed>
int giving_way(Call call, HasFailed has_failed) {
    int result = call();
    if (!has_failed(result) || !agent::is_running()) return result;
    agent::Parking parking(
        "this file ends where the program ran into a limit on threads or memory. Sampling goes on "
        "in another only if there is room");
    return call();
}

}  // namespace sonde::interposers
