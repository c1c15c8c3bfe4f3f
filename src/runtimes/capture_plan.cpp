#include "runtimes/capture_plan.hpp"

namespace sonde::runtimes {

CapturePlan::Label CapturePlan::new_label() {
    places_.push_back(0);
    return {static_cast<unsigned>(places_.size() - 1)};
}

void CapturePlan::copy_and_load(Register a, Register base, uint64_t offset) {
    copy(base, offset, sizeof(uint64_t));
    field(a, 0);
}

std::vector<PlanStep> CapturePlan::steps() const {
    std::vector<PlanStep> steps = steps_;
    for (PlanStep& step : steps) {
        if (step.operation == kJumpIfEqual || step.operation == kJumpIfBelow ||
            step.operation == kJumpIfSeen)
            step.size = places_[step.size];
    }
    return steps;
}

}  // namespace sonde::runtimes
