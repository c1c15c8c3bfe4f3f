#include "import/perf_data/losses.hpp"

#include <algorithm>
#include <cmath>

#include "profile/profile.hpp"

namespace sonde::perf_data {

void Losses::note_record() {
    constexpr size_t kRemembered = 256;
    if (recent_.empty()) return;
    if (recent_.size() == kRemembered) recent_.pop_front();
    recent_.emplace_back();
}

void Losses::weigh_last(tracking::Moment moment, tracking::Weight weight) {
    if (recent_.empty()) recent_.emplace_back();
    recent_.back() = {moment, weight};
    if (unwritten_ != 0) add(0, moment.time);
}

bool Losses::is_alive(const Recent& record) {
    const tracking::Tracker::Process* process = tracker_.find(record.moment.pid);
    return process != nullptr && process->threads.contains(record.moment.tid);
}

void Losses::add(uint64_t count, Nanoseconds time) {
    unwritten_ += static_cast<double>(count);
    double samples = 0;
    double living = 0;
    // By process, thread and counter: the CPU time and the count.
    std::map<std::array<uint32_t, 3>, std::pair<double, double>> sums;
    for (const Recent& record : recent_) {
        samples += record.is_sample() ? 1 : 0;
        if (!record.is_sample() || !is_alive(record)) continue;
        living++;
        auto& [cpu, events] = sums[{record.moment.pid, record.moment.tid, record.weight.counter}];
        cpu += static_cast<double>(record.weight.cpu);
        events += static_cast<double>(record.weight.count);
    }
    if (living == 0 || unwritten_ == 0) return;
    // The threads that are left take the part of those that have ended.
    double scale =
        std::exchange(unwritten_, 0) / static_cast<double>(recent_.size()) * samples / living;
    auto scaled = [&](double amount) {
        return std::llround(std::min(amount * scale, static_cast<double>(profile::kMaxAmount)));
    };
    for (const auto& [key, sum] : sums) {
        tracking::Moment moment{key[0], key[1], time};
        tracker_.sample(
            tracker_.process_for_sample(moment), moment, {.end = journal::WalkEnd::kNoSpace},
            {.cpu = scaled(sum.first), .counter = key[2], .count = scaled(sum.second)}, 0);
    }
}

}  // namespace sonde::perf_data
