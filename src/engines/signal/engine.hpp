#pragma once

#include "engines/engine.hpp"
#include "engines/signal/io_uring_watch.hpp"
#include "engines/signal/sampler.hpp"
#include "engines/signal/thread_scanner.hpp"
#include "engines/thread_balances.hpp"
#include "in_process/walking/held_reader.hpp"
#include "in_process/walking/map_keeper.hpp"

namespace sonde::engines::signal {

/// The worker's side of sampling by signals: it keeps the handlers' map of the code up to date, and
/// passes their samples on.
class SignalEngine final : public Engine {
public:
    static Opened open(const Request& request, Feedback& feedback);
    explicit SignalEngine(const Request& request)
        : pid_(request.pids.front()), threads_register_(request.threads_register) {
        set_interval(interval_of(request.rate));
    }
    ~SignalEngine() override { stop_timers(); }

    /// For a forked child, which has a copy of the handlers' state and none of their threads.
    static void reset_after_fork() noexcept;

    void describe(journal::RecordingEvent& recording) const override;
    Result<> start(tracking::Tracker& tracker) override;
    Nanoseconds poll(int wake, Nanoseconds timeout) override;
    void stop() override;
    Nanoseconds interval() const override { return interval_; }
    void set_interval(Nanoseconds wanted) override;
    std::optional<Nanoseconds> flush() override;
    Nanoseconds take_host_cpu_time() override { return std::exchange(handler_time_, 0); }

private:
    void drain();
    void look_for_runtime();
    void stop_timers() noexcept;
    void pass_on(Bytes record);
    void update_threads();
    /// Drains, and then compares the threads' samples with their clocks.
    void drain_and_settle();

    uint32_t pid_;
    /// Null until the first start.
    tracking::Tracker* tracker_ = nullptr;
    tracking::Tracker::Process* process_ = nullptr;
    bool threads_register_;
    Nanoseconds interval_ = 0;
    IoUringWatch io_uring_watch_;
    ThreadBalances balances_;
    std::optional<ThreadScanner> scanner_;
    std::optional<in_process::MapKeeper> keeper_;
    /// Null where no runtime is known.
    std::unique_ptr<in_process::HeldReader> held_reader_;
    Nanoseconds next_round_ = 0;
    Nanoseconds handler_time_ = 0;
    Buffer record_;
    std::vector<Address> frames_;
};

}  // namespace sonde::engines::signal
