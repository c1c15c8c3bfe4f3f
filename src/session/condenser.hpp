#pragma once

#include "base/hash_map.hpp"
#include "journal/events.hpp"

namespace sonde::session {

/// Passes a journal's events on, with each thread's samples of one stack and one set of labels
/// added up over long stretches. All totals stay, and only the time line gets coarse.
class Condenser final : public journal::EventSink {
public:
    static constexpr const char* kWarning =
        "the recording is so long that equal samples were merged, which makes its time line "
        "coarse. Rotate to keep it fine";

    explicit Condenser(journal::EventSink& next) : next_(next) {}

    void write(const journal::Event& event) override;
    /// Passes on what it holds back.
    void flush();

private:
    journal::EventSink& next_;
    HashMap<std::tuple<uint32_t, Index, Index>, journal::SampleEvent> sums_;
    size_t merged_ = 0;
};

}  // namespace sonde::session
