#pragma once

#include <map>
#include <random>

#include "engines/engine.hpp"
#include "engines/suspend/account.hpp"
#include "in_process/state/labels.hpp"
#include "in_process/walking/loader_log.hpp"
#include "unwind/rule_cache.hpp"

namespace sonde::engines::suspend {

/// Samples the process that it is in, by stopping its running threads for a moment. A stopped
/// thread may hold any lock, so during a stop the engine only copies: it takes no lock and
/// allocates nothing.
class InProcessSuspendEngine final : public Engine {
public:
    /// Deeper stacks are cut.
    static constexpr size_t kMaxStack = 8 * kMiB;
    static constexpr size_t kMaxFrames = 16384;

    static Opened open(const Request& request, Feedback& feedback);
    explicit InProcessSuspendEngine(const Request& request)
        : pid_(request.pids.front()), interval_(interval_of(request.rate)) {}
    ~InProcessSuspendEngine() override;

    void describe(journal::RecordingEvent& recording) const override;
    Result<> start(tracking::Tracker& tracker) override;
    Nanoseconds poll(int wake, Nanoseconds timeout) override;
    void stop() override;
    Nanoseconds interval() const override { return interval_; }
    void set_interval(Nanoseconds wanted) override { interval_ = wanted; }

private:
    struct Thread {
        Account account;
        debugger::Activity seen;
        Nanoseconds no_stop_before = 0;
        Nanoseconds ended_at = 0;
    };
    /// What is taken from a thread while it is stopped.
    struct Copy {
        Nanoseconds time = 0;
        debugger::Position position;
        debugger::Activity activity;
        uint64_t version = 0;
        Bytes stack;
        std::optional<std::string_view> labels;
        Nanoseconds held = 0;
    };

    void add_births();
    /// Samples the thread if it has run. False if it is gone.
    bool visit(debugger::ThreadId id, Thread& thread);
    std::optional<Copy> copy(debugger::ThreadId id);
    void write_sample(debugger::ThreadId id, const Copy& copy, Nanoseconds weight);

    uint32_t pid_;
    /// Null until the first start.
    tracking::Tracker* tracker_ = nullptr;
    tracking::Tracker::Process* process_ = nullptr;
    /// Null while the engine is stopped.
    std::unique_ptr<debugger::Debugger> debugger_;
    std::optional<in_process::LoaderLog> code_;
    std::map<uint32_t, Thread> threads_;
    Nanoseconds interval_;
    Nanoseconds next_round_ = 0;
    std::minstd_rand random_;
    uint8_t* stack_buffer_ = nullptr;
    in_process::ThreadLabels::Packed label_buffer_{};
    unwind::RuleCache cache_;
    std::vector<Address> frames_ = std::vector<Address>(kMaxFrames);
};

}  // namespace sonde::engines::suspend
