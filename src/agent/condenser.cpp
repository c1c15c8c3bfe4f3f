#include "agent/condenser.hpp"

#include <algorithm>

namespace sonde::agent {

void Condenser::write(const trace::Event& event) {
    constexpr size_t kSamplesPerStretch = 1 << 17;
    const auto* sample = std::get_if<trace::SampleEvent>(&event);
    if (sample == nullptr) {
        // A segment numbers its stacks and labels afresh.
        if (std::holds_alternative<trace::RecordingEvent>(event)) flush();
        return next_.write(event);
    }
    auto [sum, is_new] =
        sums_.try_emplace({sample->thread, sample->stack, sample->labels}, *sample);
    if (!is_new) {
        sum->second.time = sample->time;
        sum->second.weight += sample->weight;
    }
    if (++merged_ == kSamplesPerStretch) flush();
}

void Condenser::flush() {
    std::vector<trace::SampleEvent> samples;
    samples.reserve(sums_.size());
    for (const auto& [key, sum] : sums_) samples.push_back(sum);
    std::ranges::sort(samples, {}, &trace::SampleEvent::time);
    for (const trace::SampleEvent& sample : samples) next_.write(sample);
    sums_.clear();
    merged_ = 0;
}

}  // namespace sonde::agent
