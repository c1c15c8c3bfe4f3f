#pragma once

#include "base/hash_map.hpp"
#include "trace/events.hpp"

namespace sonde::agent {

/// Passes a journal's events on, with each thread's samples of one stack and one set of labels
/// added up over long stretches. All totals stay, and only the time line gets coarse.
class Condenser final : public trace::EventSink {
public:
    static constexpr const char* kWarning =
        "the recording is so long that equal samples were merged, which makes its time line "
        "coarse. Rotate to keep it fine";

    explicit Condenser(trace::EventSink& next) : next_(next) {}

    void write(const trace::Event& event) override;
    /// Passes on what it holds back.
    void flush();

private:
    trace::EventSink& next_;
    HashMap<std::tuple<uint32_t, Index, Index>, trace::SampleEvent> sums_;
    size_t merged_ = 0;
};

}  // namespace sonde::agent
