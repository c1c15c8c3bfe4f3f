#include <algorithm>
#include <csignal>

#include "app/launch/command.hpp"
#include "app/launch/signals/relay.hpp"
#include "app/stat/counters.hpp"
#include "base/arguments.hpp"
#include "debugger/debugger.hpp"
#include "engines/perf/access.hpp"
#include "os/clock.hpp"
#include "os/process/tasks.hpp"

namespace sonde::stat {
namespace {

class Runs {
public:
    Runs(std::vector<EventGroup> groups, const Options& options, launch::Signals signals,
         Feedback& feedback)
        : groups_(std::move(groups)),
          options_(options),
          signals_(std::move(signals)),
          feedback_(feedback) {}

    Result<> count_command(int& status) {
        results_.subject = shown_command(options_.command, options_.named_arguments);
        for (EventGroup& group : groups_) {
            if (!group.members.empty()) group.members[0].inherit().enable_on_exec();
        }
        SONDE_ASSIGN(launch::Command command, launch::Command::prepare(options_.command));
        std::unique_ptr<launch::Relay> relay = launch::Relay::create(command, signals_);
        for (uint32_t run = 1;; run++) {
            if (run == options_.repeats) launch::close_lent_descriptors();
            perf::Scope scope = perf::Scope::thread(command.pid());
            SONDE_ASSIGN(Counters counters,
                         Counters::open(groups_, {&scope, 1}, perf::Kernel::system()));
            launch::CpuTimes before = command.times();
            Nanoseconds start = monotonic_now();
            if (Result<> released = relay->release(); !released) {
                status = command.status().value_or(1);
                return released;
            }
            bool timed_out = !relay->await_exit(end_of_run(start));
            is_interrupted_ = relay->was_interrupted();
            if (add_run(counters, start)) add_times(command, before);
            status = timed_out ? end(command, *relay) : relay->await_exit().value_or(1);
            if (run == options_.repeats || relay->was_interrupted() || !command.status()) return {};
            if (status != 0 && !options_.ignores_exit_code) {
                feedback_.note(format("run {} of {} ended with status {}, so the rest are skipped",
                                      run, options_.repeats, status));
                return {};
            }
            SONDE_TRY(command.prepare_again());
        }
    }

    Result<> count_running() {
        std::vector<std::pair<uint32_t, Nanoseconds>> births;
        for (uint32_t pid : options_.pids) {
            SONDE_TRY(debugger::check_observable(pid));
            births.emplace_back(pid, os::process_status(pid).value_or(os::TaskStatus{}).born);
            results_.subject += (births.size() > 1 ? ", " : "") + debugger::describe_process(pid);
        }
        auto have_exited = [&] {
            std::erase_if(births, [](const auto& birth) {
                auto status = os::process_status(birth.first);
                return !status || status->born != birth.second ||
                       (status->state == os::TaskStatus::State::kDead &&
                        os::threads_of(birth.first).size() < 2);
            });
            return births.empty();
        };
        for (uint32_t run = 0;
             run < options_.repeats && !is_interrupted_ && (run == 0 || !have_exited()); run++) {
            std::vector<perf::Scope> scopes;
            scopes.reserve(births.size());
            for (auto [pid, born] : births)
                scopes.push_back(perf::Scope::process(static_cast<int>(pid)));
            auto counters = Counters::open(groups_, scopes, perf::Kernel::system());
            if (!counters)
                return run != 0 && counters.error().cause == Cause::kNoTarget ? Result<>()
                                                                              : counters.error();
            Nanoseconds start = monotonic_now();
            SONDE_TRY(counters->enable());
            if (run == 0) feedback_.note(format("counting {}. Ctrl-C stops", results_.subject));
            await_running(start, have_exited);
            add_run(*counters, start);
        }
        return {};
    }

    Results finish() {
        for (EventGroup& group : groups_)
            std::ranges::move(group.rows, std::back_inserter(results_.rows));
        return std::move(results_);
    }

private:
    Nanoseconds end_of_run(Nanoseconds start) const {
        return options_.duration != 0 ? start + options_.duration : INT64_MAX;
    }

    /// Until they have exited, a signal comes, or the duration has passed.
    void await_running(Nanoseconds start, const std::function<bool()>& have_exited) {
        // Nothing announces the exit of a process that is not our child.
        constexpr Nanoseconds kPollInterval = 20 * kMillisecond;
        for (Nanoseconds now = start;; now = monotonic_now()) {
            is_interrupted_ = signals_.next().has_value();
            if (is_interrupted_ || have_exited() || now >= end_of_run(start)) return;
            signals_.wait(std::min(end_of_run(start) - now, kPollInterval));
        }
    }

    /// A run that was interrupted would distort the spread of whole ones, and is then left out.
    bool add_run(Counters& counters, Nanoseconds start) {
        if (is_interrupted_ && !results_.elapsed.empty()) return false;
        results_.elapsed.push_back(static_cast<double>(monotonic_now() - start));
        counters.collect();
        return true;
    }

    void add_times(launch::Command& command, launch::CpuTimes before) {
        launch::CpuTimes live = command.status()
                                    ? launch::CpuTimes{}
                                    : launch::cpu_times_of(static_cast<uint32_t>(command.pid()));
        results_.user.push_back(
            static_cast<double>(command.times().user + live.user - before.user));
        results_.kernel.push_back(
            static_cast<double>(command.times().kernel + live.kernel - before.kernel));
    }

    /// Ends a command whose time is up. Returns the status for that.
    int end(launch::Command& command, launch::Relay& relay) {
        auto pid = static_cast<uint32_t>(command.pid());
        for (uint32_t member : os::with_descendants({pid})) launch::send_signal(member, SIGTERM);
        if (!relay.await_exit(monotonic_now() + launch::Relay::kGrace))
            feedback_.note(format("{} (pid {}) has not exited on SIGTERM, and is left running",
                                  command.program(), pid));
        return 0;
    }

    std::vector<EventGroup> groups_;
    const Options& options_;
    launch::Signals signals_;
    Feedback& feedback_;
    Results results_;
    /// A signal has asked us to stop.
    bool is_interrupted_ = false;
};

}  // namespace

Result<Results> count(std::vector<EventGroup> groups, const Options& options, Feedback& feedback,
                      int& status) {
    status = 1;
    SONDE_TRY(engines::check_perf_survivable());
    launch::remember_inheritance();
    using enum launch::Signals::Scope;
    if (!options.command.empty()) launch::lend_descriptors({options.output});
    SONDE_ASSIGN(launch::Signals signals,
                 launch::Signals::take_over(options.command.empty() ? kToEnd : kForCommand));
    launch::raise_descriptor_limit();
    Runs runs(std::move(groups), options, std::move(signals), feedback);
    int last_status = 0;
    Result<> counted =
        options.command.empty() ? runs.count_running() : runs.count_command(last_status);
    if (counted || last_status != 0) status = last_status;
    if (!counted) return counted.error();
    return runs.finish();
}

}  // namespace sonde::stat
