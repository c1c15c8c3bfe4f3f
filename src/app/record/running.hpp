#pragma once

#include "app/record/options.hpp"
#include "app/record/supervisor.hpp"

namespace sonde::record {

/// Processes, a cgroup or a system that are running already. Nothing is ever sent to them.
class Running final : public Subject {
public:
    Running(const Options& options, Feedback& feedback);

    std::string description() const override { return description_; }
    Result<> start() override;
    int failure_status() override { return 1; }
    void on_signal(launch::Signals::Request /*request*/) override { is_over_ = true; }
    bool is_over(engines::Engine& engine, Nanoseconds now) override;
    void check(engines::Engine& engine, Nanoseconds now, Nanoseconds cpu_time) override;
    journal::UsageEvent usage(engines::Engine& engine) override;
    journal::UsageEvent finish(engines::Engine& engine, bool /*timed_out*/) override {
        return usage(engine);
    }
    int conclude() override { return 0; }

private:
    struct Target {
        uint32_t pid = 0;
        std::string title;
        Nanoseconds born = 0;
        launch::CpuTimes first;
        launch::CpuTimes last;
        bool has_exited = false;
    };
    void poll_targets();

    const Options& options_;
    Feedback& feedback_;
    std::string description_;
    std::vector<Target> targets_;
    Nanoseconds start_ = 0;
    bool is_over_ = false;
};

}  // namespace sonde::record
