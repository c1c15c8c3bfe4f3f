#pragma once

#include <span>

namespace sonde::allocation {

/// Takes our operators new and delete out of the loader's sight, unless loaded code needs them.
///
/// Where a program has none, each plugin is meant to get its own, and may have inlined one half of
/// a pair. Ours would displace the other half. The usual ones still count, since they call malloc.
void withdraw_operators(std::span<void* const> operators) noexcept;

}  // namespace sonde::allocation
