#include "agent/journal.hpp"

namespace sonde::agent {

Result<std::shared_ptr<Journal>> Journal::begin(File file, std::string output, uint64_t limit) {
    auto journal = std::make_shared<Journal>(std::move(file), std::move(output), limit);
    if (!journal->flush()) return *journal->failure_;
    return journal;
}

void Journal::write(const trace::Event& event) {
    bool begins_segment = std::holds_alternative<trace::RecordingEvent>(event);
    bool recovers = begins_segment && !flush();
    if (recovers) failure_.reset();
    bool is_sample = std::holds_alternative<trace::SampleEvent>(event) ||
                     std::holds_alternative<trace::AllocationEvent>(event);
    bool is_marker = std::holds_alternative<trace::MarkerEvent>(event);
    pending_.samples += is_sample ? 1 : 0;
    pending_.markers += is_marker ? 1 : 0;
    has_content_ |= is_sample || is_marker;
    has_pending_ = true;
    writer_.write(event);
    if (!recovers) return;
    for (const trace::Event& loss : untold_losses()) writer_.write(loss);
    telling_ = dropped_;
}

bool Journal::flush() {
    std::ignore = writer_.flush();
    has_pending_ = false;
    return !failure_;
}

Result<> Journal::write(Bytes chunk) {
    if (!failure_) {
        Result<> written = size_ + chunk.size() <= limit_
                               ? file_.write(chunk)
                               : fail("{} has reached its limit", file_.path());
        if (!written) failure_ = written.error();
        // Part of a chunk would hide all that came after it. If it must stay, nothing more may
        // come.
        if (!written && !file_.truncate(size_)) limit_ = 0;
    }
    if (failure_) {
        dropped_ = {dropped_.samples + pending_.samples, dropped_.markers + pending_.markers};
        telling_ = told_;
    } else {
        size_ += chunk.size();
        told_ = telling_;
    }
    pending_ = {};
    return {};
}

std::vector<trace::Event> Journal::untold_losses() const {
    std::vector<trace::Event> losses;
    if (dropped_.samples > told_.samples)
        losses.emplace_back(
            trace::LossEvent{trace::LossCause::kNotWritten, dropped_.samples - told_.samples});
    if (dropped_.markers > told_.markers)
        losses.emplace_back(
            trace::LossEvent{trace::LossCause::kMarkers, dropped_.markers - told_.markers});
    return losses;
}

}  // namespace sonde::agent
