#include "import/perf_data/weights.hpp"

#include "profile/profile.hpp"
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
    Index cycles = kNone;
    for (Index i = next_index(header.events); i-- > 0;) {
        const perf_event_attr& attributes = header.events[i].attributes;
        has_switches_ = has_switches_ || (attributes.context_switch &&
                                          (attributes.sample_type & PERF_SAMPLE_TIME) != 0);
        if (!is_event(attributes, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY)) first_ = i;
        if (perf::Builder(attributes).is_clock()) timer_ = i;
        if (is_event(attributes, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)) cycles = i;
    }
    if (first_ == kNone) first_ = 0;
    timer_is_clock_ = timer_ != kNone;
    if (!timer_is_clock_ && has_switches_) timer_ = cycles;
    if (has_switches_ || timer_is_clock_) interval_ = kMillisecond;
    if (timer_ == kNone) return;
    const perf_event_attr& attributes = header.events[timer_].attributes;
    // A member of a group has no period of its own.
    auto amount =
        static_cast<Nanoseconds>(std::min<uint64_t>(attributes.sample_period, 3600 * kSecond));
    if (amount != 0 && attributes.freq) interval_ = std::max<Nanoseconds>(kSecond / amount, 1);
    if (amount != 0 && !attributes.freq && timer_is_clock_)
        interval_ = std::max(amount, kShortestPeriod);
}

void Weights::describe(journal::RecordingEvent& recording) const {
    const Header::Event& first = header_.events[first_];
    recording.interval = interval_;
    recording.has_waits = has_switches_;
    recording.samples_kernel = !first.attributes.exclude_kernel;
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

std::string Weights::first_metric() const {
    return first_ == timer_ || (has_switches_ && is_switch(first_)) ? "" : metric_name(first_);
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
    if (event == timer_ && timer_is_clock_)
        return tracking::Weight{period == header_.events[event].attributes.sample_period
                                    ? std::max(amount, kShortestPeriod)
                                    : amount};
    tracking::Weight weight{.counter = counter_of(event, tracker), .count = amount};
    if (weight.counter == 0) return std::nullopt;
    if (event == timer_) {
        on_switch(moment, true);
        on_switch(moment, false);
        // Without time, it would pass for a wait.
        weight.cpu = std::max<Nanoseconds>(std::exchange(threads_[moment.tid].unsampled, 0), 1);
    }
    return weight;
}

void Weights::on_switch(tracking::Moment moment, bool out) {
    if (timer_ == kNone || timer_is_clock_) return;
    OnCpu& thread = threads_[moment.tid];
    if (out && thread.since != 0) thread.unsampled += moment.time - thread.since;
    thread.since = out ? 0 : moment.time;
}

void Weights::finish(tracking::Tracker& tracker) {
    if (interval_ == 0 && counters_.empty()) counter_of(first_, tracker);
}

}  // namespace sonde::perf_data
