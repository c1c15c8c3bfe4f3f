#pragma once

#include "base/error.hpp"
#include "in_process/state/process.hpp"
#include "tracking/tracker.hpp"

namespace sonde::engines {

/// How often the worker looks in when nothing calls it sooner. Waking up with cold caches is most
/// of what it costs, so all its regular work falls on multiples of this.
constexpr Nanoseconds kPollEvery = 200 * kMillisecond;
/// Well within the second that a crash may lose.
constexpr Nanoseconds kFlushEvery = 3 * kPollEvery;

/// Samples the process that it is in. Only the library's worker thread may use it, and there is one
/// at a time. Destroying it stops the sampling.
class Engine {
public:
    virtual ~Engine() = default;

    /// Starts on every thread, with samples `interval` of its CPU time apart. It must not be
    /// running.
    virtual Result<> run(Nanoseconds interval) = 0;
    /// Stops if it is running, and passes on the last samples.
    virtual void halt() = 0;
    /// Passes on the samples so far.
    virtual void drain() = 0;
    /// Does what is due. Returns when it wants the next call, unless the doorbell
    /// rings.
    virtual Nanoseconds poll() = 0;
    /// What its own code has used on the host's threads since the last call.
    virtual Nanoseconds take_borrowed_time() { return 0; }
    /// Why another engine would serve this program better, as a literal; null if none would.
    virtual const char* shortcoming() const { return nullptr; }
};

}  // namespace sonde::engines
