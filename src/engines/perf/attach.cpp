#include "engines/perf/attach.hpp"

#include <cerrno>

#include "base/hash_map.hpp"
#include "os/clock.hpp"
#include "os/process/tasks.hpp"
#include "tracking/system.hpp"

namespace sonde::engines {
namespace {

/// A thread that has no events yet can start a thread that inherits none. So the threads are listed
/// repeatedly, until each has its own events or has inherited its parent's.
class Attacher {
public:
    Attacher(const PerfOptions& options, perf::Kernel& kernel, Feedback& feedback)
        : options_(options), kernel_(kernel), feedback_(feedback) {}

    Result<PerfEvents> run(std::span<const uint32_t> pids, AttachedThreads& attached) {
        // Only a chain of threads that each start the next faster than we attach gets this far.
        constexpr int kMaxScans = 1000;
        bool found = true;
        for (int scan = 0; found && scan < kMaxScans; scan++) {
            found = false;
            for (uint32_t pid : pids) {
                std::vector<uint32_t> threads = os::threads_of(pid);
                if (scan == 0) SONDE_TRY(check_descriptors(expected_ += threads.size()));
                read_births();
                for (uint32_t tid : threads) {
                    if (covered_since_.contains(tid)) continue;
                    found = true;
                    Result<> added = add(tid);
                    if (!added && added.error().code != ESRCH) return added.error();
                    if (added) attached[pid].push_back(tid);
                    covered_since_[tid] = monotonic_now();
                }
            }
        }
        if (!events_) return Error{"the process has exited", ESRCH};
        return *std::move(events_);
    }

private:
    Result<> check_descriptors(size_t threads) {
        SONDE_ASSIGN(std::vector<int> cpus, perf::online_cpus(kernel_));
        size_t needed =
            threads * cpus.size() * (options_.records_waits && options_.takes_samples ? 3 : 2);
        size_t limit = tracking::descriptor_limit();
        // The other file descriptors are left for opening binaries.
        if (needed <= limit - std::min<size_t>(limit / 2, kKiB)) return {};
        return Error{
            format("{} on {} would need {} descriptors for perf_event, and ulimit -n is {}",
                   counted(threads, "thread"), counted(cpus.size(), "CPU"), with_commas(needed),
                   with_commas(limit)),
            EMFILE};
    }

    Result<> add(uint32_t tid) {
        if (events_) {
            SONDE_TRY(events_->add_target(static_cast<int>(tid), kernel_));
        } else {
            options_.pid = static_cast<int>(tid);
            SONDE_ASSIGN(events_, open_perf_events(options_, kernel_, feedback_));
            read_until_.resize(events_->ring_count());
        }
        events_->enable(events_->targets.size() - 1, RingKind::kChanges);
        return {};
    }

    /// Reads the forks in the rings without consuming them.
    void read_births() {
        std::multimap<uint64_t, perf::Fork> births;
        for (size_t ring = 0; ring < read_until_.size(); ring++) {
            perf::Event& event = events_->targets.front()[ring];
            event.ring().refresh();
            while (auto record = event.ring().at(read_until_[ring])) {
                read_until_[ring] += record->header.size;
                perf::Decoded decoded = perf::decode(*record, event.layout());
                if (const auto* fork = std::get_if<perf::Fork>(&decoded))
                    births.emplace(fork->time, *fork);
            }
        }
        // A thread inherits events a little before the time in its fork record.
        constexpr Nanoseconds kMargin = 5 * kMillisecond;
        for (const auto& [time, birth] : births) {
            auto parent = covered_since_.find(birth.parent_tid);
            if (parent != covered_since_.end() &&
                parent->second + kMargin < static_cast<Nanoseconds>(time) + events_->clock_offset)
                covered_since_.try_emplace(birth.tid, 0);
        }
    }

    PerfOptions options_;
    perf::Kernel& kernel_;
    Feedback& feedback_;
    std::optional<PerfEvents> events_;
    size_t expected_ = 0;
    HashMap<uint32_t, Nanoseconds> covered_since_;
    std::vector<uint64_t> read_until_;
};

}  // namespace

Result<PerfEvents> attach_perf_events(PerfOptions options, std::span<const uint32_t> pids,
                                      AttachedThreads& attached, perf::Kernel& kernel,
                                      Feedback& feedback) {
    options.scope = PerfScope::kProcesses;
    return Attacher(options, kernel, feedback).run(pids, attached);
}

}  // namespace sonde::engines
