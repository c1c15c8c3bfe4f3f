#pragma once

#include "app/launch/signals/relay.hpp"
#include "app/record/options.hpp"
#include "app/record/supervisor.hpp"
#include "base/arguments.hpp"

namespace sonde::record {

/// A command that Sonde runs, once or several times. It is over when its busy descendants are too.
class Launched final : public Subject {
public:
    Launched(launch::Command& command, const Options& options, launch::Signals& signals,
             Feedback& feedback)
        : command_(command),
          options_(options),
          relay_(launch::Relay::create(command, signals)),
          feedback_(feedback) {}

    std::string description() const override {
        return shown_command(options_.command, options_.named_arguments);
    }
    Result<> start() override;
    int failure_status() override;
    void on_signal(launch::Signals::Request request) override { relay_->take(request); }
    bool is_over(engines::Engine& engine, Nanoseconds now) override;
    void check(engines::Engine& engine, Nanoseconds now, Nanoseconds cpu_time) override;
    journal::UsageEvent usage(engines::Engine& engine) override;
    journal::UsageEvent finish(engines::Engine& engine, bool timed_out) override;
    void await_exit() override;
    int conclude() override;

private:
    bool run_again(engines::Engine& engine, int status);
    std::vector<uint32_t> live_processes(engines::Engine& engine);

    launch::Command& command_;
    const Options& options_;
    std::unique_ptr<launch::Relay> relay_;
    Feedback& feedback_;
    uint32_t runs_ = 0;
    /// When the duration ended the command, if it has.
    std::optional<Nanoseconds> timed_out_at_;
    /// The last time and CPU time at which processes that outlive the command were seen working.
    std::optional<journal::UsageEvent> last_busy_;
    bool stragglers_idle_ = false;
    bool mentioned_stragglers_ = false;
};

}  // namespace sonde::record
