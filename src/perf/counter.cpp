#include "sonde/perf/counter.hpp"

#include <sys/ioctl.h>

#include <algorithm>

#include "perf/spread.hpp"

namespace sonde::perf {
namespace {

constexpr uint64_t kTimes = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

}  // namespace

Result<Counter> Counter::open(Builder event, const Scope& scope, Kernel& kernel) {
    __u64& format = event.attributes().read_format;
    format = (format | kTimes) & ~uint64_t{PERF_FORMAT_GROUP};
    auto opened = open_across(scope, {&event, 1}, false, kernel);
    if (!opened) return opened.error();
    Counter counter;
    for (Opened& target : *opened) counter.events_.push_back(std::move(target.events[0]));
    return counter;
}

Result<> Counter::enable() { return control_all(events_, PERF_EVENT_IOC_ENABLE); }
Result<> Counter::disable() { return control_all(events_, PERF_EVENT_IOC_DISABLE); }
Result<> Counter::reset() { return control_all(events_, PERF_EVENT_IOC_RESET); }

Result<Reading> Counter::read_all() const {
    Reading sum;
    for (const Event& event : events_) {
        Result<Reading> reading = event.read();
        if (!reading) return reading;
        sum += settled(*reading, event);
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
        std::move(target.events.begin() + 1, target.events.end(),
                  std::back_inserter(group.members_));
    }
    group.readings_.resize(members.size());
    group.room_.resize(Readings::size_for(members[0].attributes().read_format, members.size()) /
                       sizeof(uint64_t));
    return group;
}

Result<> Group::enable() { return control_all(leaders_, PERF_EVENT_IOC_ENABLE); }
Result<> Group::disable() { return control_all(leaders_, PERF_EVENT_IOC_DISABLE); }
Result<> Group::reset() { return control_all(leaders_, PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP); }

Result<std::span<const Reading>> Group::read() {
    for (const Event& leader : leaders_) {
        Result<Readings> part = leader.read(room_);
        if (!part) return part.error();
        for (size_t i = 0; i < readings_.size(); i++) {
            if (&leader == leaders_.data()) {
                readings_[i] = settled((*part)[i], leader);
            } else {
                readings_[i] += settled((*part)[i], leader);
            }
        }
    }
    return std::span<const Reading>(readings_);
}

}  // namespace sonde::perf
