#include "session/condenser.hpp"

#include <algorithm>

namespace sonde::session {

void Condenser::write(const journal::Event& event) {
    constexpr size_t kSamplesPerStretch = 1 << 17;
    const auto* sample = std::get_if<journal::SampleEvent>(&event);
    if (sample == nullptr) {
        // A segment numbers its stacks and labels afresh.
        if (std::holds_alternative<journal::RecordingEvent>(event)) flush();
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
    std::vector<journal::SampleEvent> samples;
    samples.reserve(sums_.size());
    for (const auto& [key, sum] : sums_) samples.push_back(sum);
    std::ranges::sort(samples, {}, &journal::SampleEvent::time);
    for (const journal::SampleEvent& sample : samples) next_.write(sample);
    sums_.clear();
    merged_ = 0;
}

}  // namespace sonde::session
