#include "sonde/perf/counter.hpp"

#include <sys/ioctl.h>

#include <algorithm>

#include "perf/abi.hpp"
#include "perf/spread.hpp"

namespace sonde::perf {

Result<Counter> Counter::open(Builder event, const Scope& scope, Kernel& kernel) {
    __u64& format = event.attributes().read_format;
    format = (format | kTimes) & ~uint64_t{PERF_FORMAT_GROUP};
    auto opened = open_across(scope, {&event, 1}, false, kernel);
    if (!opened) return opened.error();
    Counter counter;
    for (Opened& target : *opened) {
        counter.events_.push_back(std::move(target.events[0]));
        counter.timings_.push_back(target.timing);
    }
    counter.is_one_event_ = counter.timings_ == std::vector{Timing::kWhole};
    return counter;
}

Result<> Counter::enable() { return control_all(events_, PERF_EVENT_IOC_ENABLE); }
Result<> Counter::disable() { return control_all(events_, PERF_EVENT_IOC_DISABLE); }

Result<> Counter::reset() {
    Result<Reading> reading = read();
    if (!reading) return reading.error();
    baseline_ += *reading;
    return {};
}

Result<Reading> Counter::read_all() const {
    Reading sum;
    for (size_t i = 0; i < events_.size(); i++) {
        Result<Reading> reading = events_[i].read();
        if (!reading) return reading;
        sum += settled(*reading, timings_[i]);
    }
    return sum;
}

Result<Group> Group::open(std::vector<Builder> members, const Scope& scope, Kernel& kernel) {
    if (!members.empty()) members[0].attributes().read_format |= kTimes | PERF_FORMAT_GROUP;
    auto opened = open_across(scope, members, false, kernel);
    if (!opened) return opened.error();
    Group group;
    for (Opened& target : *opened) {
        group.leaders_.push_back(std::move(target.events[0]));
        group.timings_.push_back(target.timing);
        std::move(target.events.begin() + 1, target.events.end(),
                  std::back_inserter(group.members_));
    }
    group.baseline_.resize(members.size());
    group.buffer_.resize(Readings::size_for(members[0].attributes().read_format, members.size()) /
                         sizeof(uint64_t));
    return group;
}

Result<> Group::enable() { return control_all(leaders_, PERF_EVENT_IOC_ENABLE); }
Result<> Group::disable() { return control_all(leaders_, PERF_EVENT_IOC_DISABLE); }

Result<> Group::reset() {
    Result<std::vector<Reading>> readings = read();
    if (!readings) return readings.error();
    for (size_t i = 0; i < baseline_.size(); i++) baseline_[i] += (*readings)[i];
    return {};
}

Result<std::vector<Reading>> Group::read() {
    std::vector<Reading> readings(baseline_.size());
    if (Result<> status = read(readings); !status) return status.error();
    return readings;
}

Result<> Group::read(std::span<Reading> into) {
    if (into.size() != baseline_.size())
        return Error{"the group has " + std::to_string(baseline_.size()) + " members", 0,
                     Cause::kInvalid};
    for (size_t leader = 0; leader < leaders_.size(); leader++) {
        Result<Readings> part = leaders_[leader].read(buffer_);
        if (!part) return part.error();
        for (size_t i = 0; i < into.size(); i++) {
            Reading reading = settled((*part)[i], timings_[leader]);
            into[i] = leader == 0 ? reading : into[i] += reading;
        }
    }
    for (size_t i = 0; i < into.size(); i++) into[i] = into[i] - baseline_[i];
    return {};
}

}  // namespace sonde::perf
