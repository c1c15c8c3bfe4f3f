#pragma once

#include <functional>
#include <memory>

#include "base/error.hpp"

namespace sonde::record {

/// Work that must not delay sampling. On Linux it runs in a child process, where it may fork and
/// whose memory is freed at its exit; elsewhere it runs in a thread. So the work must not change
/// shared state, and what it uses must be its own or outlive it.
class Background {
public:
    /// `keeps_going` returns false once the work has been asked to stop.
    using Work = std::function<void(const std::function<bool()>& keeps_going)>;

    using Computation = std::function<std::string(const std::function<bool()>& keeps_going)>;

    static Result<Background> start(const Work& work) {
        return compute([work](const auto& keeps_going) {
            work(keeps_going);
            return std::string();
        });
    }
    /// For work whose result `finish` returns.
    static Result<Background> compute(const Computation& work);
    Background(Background&&) noexcept = default;
    Background& operator=(Background&&) = delete;
    ~Background() {
        if (state_) std::ignore = finish();
    }

    /// Does not wait.
    bool is_done();
    /// Asks the work to stop, and waits for it. Fails if it has crashed.
    Result<std::string> finish();

    /// The CPU time of this process, and of all work that it has started.
    static Nanoseconds total_cpu_time();

private:
    struct State;
    Background() = default;

    std::shared_ptr<State> state_;
};

}  // namespace sonde::record
