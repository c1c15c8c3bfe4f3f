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
/// thread may hold any lock, so meanwhile it only copies: it takes no lock and allocates nothing.
class LocalSuspendEngine final : public engines::Engine {
public:
    /// Deeper stacks are cut.
    static constexpr size_t kMaxStack = 8 * kMiB;
    static constexpr size_t kMaxFrames = 16384;

    LocalSuspendEngine(tracking::Tracker& tracker, tracking::Tracker::Process& process)
        : tracker_(tracker), process_(process) {}
    LocalSuspendEngine(const LocalSuspendEngine&) = delete;
    LocalSuspendEngine& operator=(const LocalSuspendEngine&) = delete;
    ~LocalSuspendEngine() override;

    Result<> run(Nanoseconds interval) override;
    void halt() override;
    void drain() override {}
    Nanoseconds poll() override;

private:
    struct Thread {
        Account account;
        debugger::Activity seen;
        Nanoseconds rests_until = 0;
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
    /// False if it is gone.
    bool visit(debugger::ThreadId id, Thread& thread);
    std::optional<Copy> copy(debugger::ThreadId id);
    void write_sample(debugger::ThreadId id, const Copy& copy, Nanoseconds weight);

    tracking::Tracker& tracker_;
    tracking::Tracker::Process& process_;
    /// Null while it is halted.
    std::unique_ptr<debugger::Debugger> debugger_;
    std::optional<in_process::LoaderLog> code_;
    std::map<uint32_t, Thread> threads_;
    Nanoseconds interval_ = 0;
    Nanoseconds next_round_ = 0;
    std::minstd_rand random_;
    uint8_t* stack_room_ = nullptr;
    in_process::ThreadLabels::Packed label_room_{};
    unwind::RuleCache cache_;
    std::vector<Address> frames_ = std::vector<Address>(kMaxFrames);
};

}  // namespace sonde::engines::suspend
