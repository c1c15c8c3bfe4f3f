#include "debugger/detour.hpp"

namespace sonde::debugger {

// There are no detours here, so no injection ever begins.
// NOLINTBEGIN(readability-convert-member-functions-to-static)

std::optional<Injection> Injection::begin(uint32_t /*tid*/) { return std::nullopt; }
Address Injection::constant(std::span<const std::byte> /*data*/) const { return 0; }
uint64_t Injection::read_output() const { return 0; }
std::optional<int64_t> Injection::call(int64_t /*number*/, std::array<uint64_t, 4> /*arguments*/) {
    return std::nullopt;
}
Injection::Outcome Injection::finish() { return outcome_; }
bool run_to_end_of_call(uint32_t /*tid*/) { return false; }

Position TransferRepair::on_stop(Tracee& tracee, bool /*is_our_doing*/) {
    return tracee.position();
}

// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace sonde::debugger
