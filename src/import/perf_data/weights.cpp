#include "import/perf_data/weights.hpp"

#include "import/perf_data/parts.hpp"
#include "profile/merge.hpp"
#include "sonde/perf/builder.hpp"

namespace sonde::perf_data {
namespace {

/// The kernel's timer fires no more often, whatever period the samples claim.
constexpr Nanoseconds kShortestPeriod = 10'000;

bool is_event(const perf_event_attr& attributes, uint32_t type, uint64_t config) {
    // The upper half can name one kind of core.
    return attributes.type == type && (attributes.config & UINT32_MAX) == config;
}

std::string full_name(const Header::Event& event) {
    constexpr size_t kLongest = 256;
    return event.name.empty() ? perf::Builder(event.attributes).name()
                              : event.name.substr(0, kLongest);
}

/// "cycles" for "cycles:Pu", and "page-faults" for "page-faults/period=1/".
std::string plain_name(const Header::Event& event) {
    std::string name = full_name(event);
    if (std::string own = perf::Builder(event.attributes).name(); name.starts_with(own + "/"))
        return own;
    size_t colon = name.rfind(':');
    if (colon != std::string::npos &&
        name.find_first_not_of("ukhIGHpPSDWe", colon + 1) == std::string::npos)
        name.resize(colon);
    return name;
}

}  // namespace

Weights::Weights(const Header& header) : header_(header) {
    std::vector<Index> clocks;
    std::vector<Index> cycles;
    for (Index i = 0; i < header.events.size(); i++) {
        const perf_event_attr& attributes = header.events[i].attributes;
        has_switches_ = has_switches_ || (attributes.context_switch &&
                                          (attributes.sample_type & PERF_SAMPLE_TIME) != 0);
        if (first_ == kNone && !is_event(attributes, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY))
            first_ = i;
        if (perf::Builder(attributes).is_clock()) clocks.push_back(i);
        if (is_event(attributes, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)) cycles.push_back(i);
    }
    if (first_ == kNone) first_ = 0;
    timer_is_clock_ = !clocks.empty();
    if (!timer_is_clock_ && !has_switches_) return;
    timers_ = choose_parts(header, timer_is_clock_ ? clocks : cycles);
    interval_ = timers_.empty() ? kMillisecond : interval_of(timers_[0]);
    timers_miss_kernel_ = !timers_.empty() && std::ranges::all_of(timers_, [&](Index timer) {
        return header.events[timer].attributes.exclude_kernel != 0;
    });
}

bool Weights::is_timer(Index event) const { return std::ranges::count(timers_, event) != 0; }

Nanoseconds Weights::interval_of(Index timer) const {
    const perf_event_attr& attributes = header_.events[timer].attributes;
    auto amount =
        static_cast<Nanoseconds>(std::min<uint64_t>(attributes.sample_period, 3600 * kSecond));
    // A member of a group has no period of its own.
    if (amount == 0) return kMillisecond;
    if (attributes.freq) return std::max<Nanoseconds>(kSecond / amount, 1);
    return timer_is_clock_ ? std::max(amount, kShortestPeriod) : kMillisecond;
}

uint64_t Weights::period_at_frequency(Index event) const {
    return timer_is_clock_ && is_timer(event) ? static_cast<uint64_t>(interval_of(event)) : 1;
}

void Weights::describe(journal::RecordingEvent& recording) const {
    const Header::Event& first = header_.events[first_];
    recording.interval = interval_;
    recording.has_waits = has_switches_;
    recording.samples_kernel = has_time() ? !timers_miss_kernel_ : !first.attributes.exclude_kernel;
    recording.method = {.engine = journal::EngineId::kPerfRecord,
                        .has_fixed_period = !first.attributes.freq};
    std::string amount = with_commas(first.attributes.sample_period);
    recording.engine =
        format("perf.data, {}{}", full_name(first),
               first.attributes.freq ? format(" at {} Hz", amount) : format(", period {}", amount));
    if (std::ranges::count_if(header_.events, [](const Header::Event& event) {
            return !is_event(event.attributes, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
        }) > 1)
        recording.engine = "perf.data, several events";
}

std::string Weights::metric_name(Index event) const {
    std::string name = plain_name(header_.events[event]);
    auto has_it = [&](const Header::Event& other) { return plain_name(other) == name; };
    return std::ranges::count_if(header_.events, has_it) == 1 ? name
                                                              : full_name(header_.events[event]);
}

bool Weights::is_switch(Index event) const {
    const Header::Event& described = header_.events[event];
    return is_event(described.attributes, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
           described.name.starts_with("sched:sched_switch");
}

uint32_t Weights::counter_of(Index event, tracking::Tracker& tracker) {
    if (auto known = counters_.find(event); known != counters_.end()) return known->second;
    if (counters_.size() == journal::kMaxCounters) return 0;
    return counters_[event] = tracker.add_counter(metric_name(event));
}

std::optional<tracking::Weight> Weights::weigh(Index event, uint64_t period,
                                               tracking::Moment moment,
                                               tracking::Tracker& tracker) {
    auto amount = static_cast<int64_t>(std::min<uint64_t>(period, profile::kMaxAmount));
    tracking::Weight weight;
    if (timer_is_clock_ && is_timer(event)) {
        bool is_nominal = period == header_.events[event].attributes.sample_period;
        weight.cpu = is_nominal ? std::max(amount, kShortestPeriod) : amount;
    } else {
        weight = {.counter = counter_of(event, tracker), .count = amount};
        if (weight.counter == 0) return std::nullopt;
    }
    if (!is_timer(event) || !follows_switches() || moment.pid == 0) return weight;
    OnCpu& thread = catch_up(moment);
    if (!timer_is_clock_) {
        // At a frequency, only the kernel can account for a long stretch without a sample.
        if (header_.events[event].attributes.freq) write_kernel_time(thread, moment, tracker);
        // Without time, it would pass for a wait.
        weight.cpu = std::max<Nanoseconds>(thread.unsampled, 1);
    }
    thread.unsampled = std::max(thread.unsampled - weight.cpu, -profile::kMaxAmount);
    if (timer_is_clock_) write_kernel_time(thread, moment, tracker);
    return weight;
}

/// Whether the switches are needed to tell the CPU time: all of it, or the kernel's part.
bool Weights::follows_switches() const {
    return has_switches_ && has_time() && (!timer_is_clock_ || timers_miss_kernel_);
}

/// Adds the thread's time on its CPU up to `moment`, when it is on one.
Weights::OnCpu& Weights::catch_up(tracking::Moment moment) {
    OnCpu& thread = threads_[moment.tid];
    if (thread.since != 0) thread.unsampled += moment.time - std::max(thread.since, lost_until_);
    thread.pid = moment.pid;
    thread.since = moment.time;
    return thread;
}

/// A timer that leaves out the kernel would have fired in user code, so the rest was in the kernel.
void Weights::write_kernel_time(OnCpu& thread, tracking::Moment moment,
                                tracking::Tracker& tracker) const {
    if (timers_miss_kernel_ && thread.unsampled >= 2 * interval_)
        tracker.add_unsampled(moment, std::exchange(thread.unsampled, interval_) - interval_,
                              journal::WalkEnd::kInKernel);
}

void Weights::on_switch(tracking::Moment moment, bool out, tracking::Tracker& tracker) {
    if (!follows_switches() || moment.pid == 0) return;
    if (!out) threads_[moment.tid].since = 0;
    OnCpu& thread = catch_up(moment);
    if (out) thread.since = 0;
    if (out && timer_is_clock_ && tracker.follows(moment.pid))
        write_kernel_time(thread, moment, tracker);
}

void Weights::on_exit(uint32_t tid, Nanoseconds time, tracking::Tracker& tracker) {
    auto found = threads_.find(tid);
    if (found == threads_.end()) return;
    tracking::Moment moment{found->second.pid, tid, time};
    if (tracker.follows(moment.pid)) {
        OnCpu& thread = catch_up(moment);
        write_kernel_time(thread, moment, tracker);
        // A cycle sample stands for all time since the last one, so none stands for this.
        if (!timer_is_clock_)
            tracker.add_unsampled(moment, thread.unsampled, journal::WalkEnd::kBetweenSamples);
    }
    threads_.erase(tid);
}

void Weights::on_throttle(Index event, const perf::Throttle& throttle, tracking::Moment moment,
                          tracking::Tracker& tracker) {
    // The kernel starts the clock again at its next tick, or else when the thread next runs.
    constexpr Nanoseconds kLongestTick = 10 * kMillisecond;
    if (!timer_is_clock_ || !is_timer(event)) return;
    if (throttle.stopped) {
        throttled_[throttle.stream_id] = moment;
        return;
    }
    auto found = throttled_.find(throttle.stream_id);
    if (found == throttled_.end()) return;
    tracking::Moment stopped = found->second;
    throttled_.erase(found);
    Nanoseconds length = moment.time - stopped.time;
    if (length > kLongestTick || !tracker.follows(stopped.pid)) return;
    if (follows_switches()) threads_[stopped.tid].unsampled -= length;
    tracker.add_unsampled({stopped.pid, stopped.tid, moment.time}, length,
                          journal::WalkEnd::kThrottled);
}

void Weights::finish(tracking::Tracker& tracker) {
    if (interval_ == 0 && counters_.empty()) counter_of(first_, tracker);
}

/// Returns the new metric, or kNone if the event has no other parts.
Index Weights::add_sum_of_first_event(profile::Profile& profile) const {
    const perf_event_attr& first = header_.events[first_].attributes;
    std::vector<Index> same;
    for (Index event = 0; event < header_.events.size(); event++) {
        if (count_the_same(first, header_.events[event].attributes)) same.push_back(event);
    }
    std::vector<Index> parts = choose_parts(header_, std::move(same));
    std::string name = perf::Builder(first).name();
    if (parts.size() < 2) return kNone;
    // A file that names no events has given the first part this name.
    if (Index taken = profile.metric_named(name); taken != kNone)
        profile.metrics[taken].name += "#1";
    // The counters are the last metrics, and their ids count from 1.
    size_t before_counters = profile.metrics.size() - counters_.size();
    for (profile::Thread& thread : profile.threads) {
        std::vector<int64_t> sums(thread.samples.time.size());
        for (Index part : parts) {
            auto counter = counters_.find(part);
            for (size_t row = 0; counter != counters_.end() && row < sums.size(); row++)
                sums[row] += thread.samples.values[before_counters + counter->second - 1][row];
        }
        thread.samples.values.push_back(std::move(sums));
    }
    profile.metrics.push_back({name, 1, profile::Metric::Unit::kCount});
    return next_index(profile.metrics) - 1;
}

void Weights::arrange_metrics(profile::Profile& profile) const {
    if (perf::Builder(header_.events[first_].attributes).is_clock()) return;
    Index chosen = add_sum_of_first_event(profile);
    if (is_timer(first_) || (has_switches_ && is_switch(first_))) return;
    if (chosen == kNone) chosen = profile.metric_named(metric_name(first_));
    if (chosen == kNone) return;
    std::vector<profile::Metric> metrics = profile.metrics;
    std::rotate(metrics.begin(), metrics.begin() + chosen, metrics.begin() + chosen + 1);
    keep_metrics(profile, metrics);
}

}  // namespace sonde::perf_data
