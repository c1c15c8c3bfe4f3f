#pragma once

#include <optional>

#include "lib/core/control.hpp"

namespace sonde::interposers {

/// For this object's lifetime, neither libsonde nor libsonde-push has a thread in the process.
class Absence {
public:
    /// `change` is as for `WorkerPause`.
    explicit Absence(const char* change) noexcept;
    Absence(const Absence&) = delete;
    Absence& operator=(const Absence&) = delete;
    ~Absence();

private:
    /// Null unless the pusher's threads have left.
    int (*set_pusher_absent_)(int is_absent) = nullptr;
    std::optional<lib::WorkerPause> pause_;
};

/// Makes `call`, without those threads if `is_needed`.
template <class Call>
int alone_if(bool is_needed, const char* change, Call call) {
    std::optional<Absence> absence;
    if (is_needed) absence.emplace(change);
    return call();
}

/// Makes a call that starts a thread or a process. If `has_failed` says that it hit a limit on
/// threads or memory, the call is made again while the library's own threads are gone.
template <class Call, class HasFailed>
int retry_without_own_threads(Call call, HasFailed has_failed) {
    int result = call();
    if (!has_failed(result) || !lib::is_running()) return result;
    lib::WorkerPause worker_pause("ran into a limit on threads or memory");
    return call();
}

}  // namespace sonde::interposers
