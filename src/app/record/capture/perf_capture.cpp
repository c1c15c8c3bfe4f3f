#include "app/record/capture/perf_capture.hpp"
#include "engines/timer/debugger.hpp"

#include <cerrno>

#include "app/record/capture/cgroup.hpp"
#include "app/record/capture/perf_access.hpp"
#include "engines/suspend/wait_reader.hpp"

namespace sonde::record {

namespace suspend = engines::suspend;
using engines::PerfScope;

namespace {

std::string describe(const engines::PerfEvents& events) {
    const auto& event = events.options.event;
    if (!events.options.counts_events()) {
        return format("{} at {:.5g} Hz{}",
                      event                   ? event->name
                      : events.cycle_time > 0 ? "cycles"
                                              : "CPU clock",
                      rate_of(events.interval),
                      !event                             ? ""
                      : event->attributes.exclude_user   ? ", kernel only"
                      : event->attributes.exclude_kernel ? ", user only"
                                                         : "");
    }
    std::string amount = with_commas(event->attributes.sample_period);
    return format(
        "{}{}{}", event->name,
        event->attributes.freq ? format(" at {} Hz", amount) : format(", period {}", amount),
        events.samples_kernel || event->attributes.exclude_kernel ? "" : ", without the kernel");
}

}  // namespace

/// Lends the perf engine the suspend engine's way of reading a waiting thread.
class PerfCapture::OutsideReader final : public engines::WaitSource {
public:
    OutsideReader(debugger::Debugger& debugger, bool may_stop)
        : debugger_(debugger), may_stop_(may_stop) {}

    std::optional<tracking::RawStack> read(tracking::Moment moment,
                                           const tracking::AddressSpace& space) override {
        return reader_.read({moment.pid, moment.tid}, space, may_stop_);
    }
    void forget(tracking::Moment moment) override {
        reader_.forget({moment.pid, moment.tid});
        debugger_.forget({moment.pid, moment.tid});
    }

    void take(const debugger::Stop& stop, tracking::Tracker& tracker) {
        if (tracker.follows(stop.id.pid))
            reader_.take(stop, tracker.process_for_sample({stop.id.pid}).space);
    }

private:
    debugger::Debugger& debugger_;
    bool may_stop_;
    suspend::StackWalker walker_{debugger_};
    suspend::WaitReader reader_{debugger_, walker_};
};

PerfCapture::PerfCapture() = default;
PerfCapture::~PerfCapture() = default;

Result<std::unique_ptr<Capture>> PerfCapture::prepare(const Options& options, int command,
                                                      Feedback& feedback) {
    SONDE_TRY(check_perf_survivable());
    auto capture = std::make_unique<PerfCapture>();
    SONDE_TRY(capture->open(options, command, feedback));
    const engines::PerfEvents& events = capture->events_;
    if (options.is_verbose) {
        feedback.note(format("perf_event: {} on {}, {} of stack for each sample, {}",
                             counted(events.targets.size() * events.ring_count(), "event"),
                             counted(events.cpus.size(), "CPU"), size_text(events.stack_copy),
                             events.samples_kernel ? "with the kernel" : "without the kernel"));
    }
    capture->ruby_ = options.ruby;
    capture->labels_containers_ = options.labels_containers();
    if (options.records_waits || options.ruby.mode != ruby::Mode::kOff) {
        if (auto debugger = engines::timer::TimerDebugger::create(true))
            capture->debugger_ = *std::move(debugger);
    }
    if (!options.records_waits) return std::unique_ptr<Capture>(std::move(capture));

    // Nobody has asked for the threads of a whole system to be stopped.
    uint32_t first = command != 0           ? static_cast<uint32_t>(command)
                     : options.pids.empty() ? 0
                                            : options.pids[0];
    Result<> stoppable = first != 0 ? debugger::check_stoppable(first) : Error{};
    if (capture->debugger_)
        capture->outside_reader_ =
            std::make_unique<OutsideReader>(*capture->debugger_, static_cast<bool>(stoppable));
    if (first != 0 && !stoppable && !events.samples_kernel)
        feedback.note("waits may lack their stacks: " + stoppable.error().message);
    return std::unique_ptr<Capture>(std::move(capture));
}

Result<> PerfCapture::open(const Options& options, int command, Feedback& feedback) {
    perf::Kernel& kernel = perf::Kernel::system();
    engines::PerfOptions wanted{command, options.rate,          options.stack_copy,
                                scope_,  options.records_waits, options.marks_switches};
    if (!options.event.empty()) {
        SONDE_ASSIGN(wanted.event, choose_event(options));
        const perf_event_attr& chosen = wanted.event->attributes;
        auto amount = static_cast<double>(chosen.sample_period);
        if (chosen.freq && amount >= 1) wanted.rate = amount;
        if (!chosen.freq && wanted.event->is_clock) wanted.rate = kSecond / amount;
    }
    if (!options.pids.empty()) {
        scope_ = PerfScope::kProcesses;
        SONDE_ASSIGN(events_,
                     attach_perf_events(wanted, options.pids, attached_, kernel, feedback));
        return {};
    }
    Handle cgroup;
    if (!options.cgroup.empty()) {
        SONDE_ASSIGN(cgroup, open_cgroup(options.cgroup));
        wanted.pid = cgroup.get();
    }
    if (command == 0) wanted.scope = scope_ = cgroup ? PerfScope::kCgroup : PerfScope::kSystem;
    auto opened = engines::open_perf_events(wanted, kernel, feedback);
    if (!opened && cgroup &&
        (opened.error().code == EBADF || (opened.error().code == ENOENT && !wanted.event)))
        return fail(
            "{} lacks the perf_event controller. With cgroup v1, give its folder under "
            "/sys/fs/cgroup/perf_event",
            options.cgroup);
    SONDE_ASSIGN(events_, std::move(opened));
    if (command != 0) return {};
    // First, so that what starts after the list is made is announced.
    events_.enable(0, engines::RingKind::kChanges);
    SONDE_ASSIGN(auto pids,
                 cgroup ? processes_in_cgroup(options.cgroup) : Result(os::all_processes()));
    for (uint32_t pid : pids) attached_[pid] = os::threads_of(pid);
    return {};
}

void PerfCapture::begin(journal::EventSink& sink, journal::RecordingEvent recording) {
    Nanoseconds start = recording.start;
    recording.interval = events_.options.counts_events() ? 0 : events_.interval;
    recording.engine = "perf, " + describe(events_);
    recording.samples_kernel = events_.samples_kernel;
    recording.has_waits = events_.options.records_waits;
    if (recording.has_waits) debugger::ask_for_quick_turns();
    ruby_interval_ = std::max(events_.interval, interval_of(Handover::Engine::kMaxRate));
    Handover::Engine::Options guest{ruby_interval_, recording.has_waits, ruby_, true,
                                    [this](const debugger::Stop& stop) {
                                        if (outside_reader_) outside_reader_->take(stop, *tracker_);
                                    }};
    engine_.emplace(std::move(events_), tracker_.emplace(sink, std::move(recording)),
                    perf::Kernel::system(), outside_reader_.get());
    if (labels_containers_) tracker_->label_containers();
    if (debugger_)
        handover_ = std::make_unique<Handover>(*debugger_, *tracker_, std::move(guest),
                                               static_cast<Handover::Host&>(*this));
    if (scope_ == PerfScope::kCommand) return;
    for (const auto& [pid, threads] : std::exchange(attached_, {})) {
        if (!threads.empty()) engine_->adopt(pid, threads, start);
    }
    engine_->start();
}

Result<> PerfCapture::let_go(const tracking::Tracker::Process& process, Nanoseconds time) {
    SONDE_TRY(debugger::check_stoppable(process.event.pid));
    if (!std::exchange(has_handed_over_, true)) {
        debugger::ask_for_quick_turns();
        journal::RecordingEvent recording = tracker_->recording();
        recording.engine = "timer for Ruby";
        tracker_->restart(std::move(recording));
    }
    for (const auto& [tid, thread] : process.threads)
        engine_->let_go({process.event.pid, tid, time});
    return {};
}

Result<> PerfCapture::follow(uint32_t pid) {
    return scope_ == PerfScope::kCommand ? engine_->add_command(pid) : Result<>();
}

void PerfCapture::pump(int wake, Nanoseconds timeout) {
    if (!handover_) return engine_->pump(wake, timeout);
    handover_->update();
    if (handover_->engine().is_idle()) {
        // Only there can Ctrl-Z stop us.
        debugger_->wait(-1, 0);
        engine_->pump(wake, timeout);
    } else {
        // The rings cannot wake us then.
        constexpr Nanoseconds kLongestSleep = 4 * kMillisecond;
        handover_->engine().pump(wake, std::min(timeout, kLongestSleep));
        engine_->pump(-1, 0);
    }
    if (debugger_->stopping_count() != 0) handover_->engine().serve_stops();
}

void PerfCapture::slow_down(uint32_t divisor) {
    engine_->slow_down(divisor);
    if (handover_) handover_->engine().set_interval(ruby_interval_ * divisor);
}

void PerfCapture::stop() {
    if (handover_) handover_->engine().stop();
    engine_->stop();
}

}  // namespace sonde::record
