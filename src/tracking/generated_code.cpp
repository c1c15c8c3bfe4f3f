#include "tracking/generated_code.hpp"

#include "os/clock.hpp"
#include "tracking/system.hpp"

namespace sonde::tracking {

std::optional<unwind::Rule> GeneratedCode::rule_at(Address address, bool interrupted) {
    if (unwind::kNativeCpu != journal::Cpu::kAmd64) return std::nullopt;
    if (!rules_) rules_ = std::make_unique<unwind::GeneratedRules>();
    return rules_->find({*this, ImageAddress{address}, interrupted}, monotonic_now());
}

Bytes GeneratedCode::read(ImageAddress start, std::span<uint8_t> buffer) const {
    return read_code(pid_, raw(start), buffer);
}

}  // namespace sonde::tracking
