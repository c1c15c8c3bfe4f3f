#pragma once

#include <span>

namespace sonde::allocation {

/// Whether any other loaded file defines or needs an operator new or delete. There must be no
/// second thread.
bool are_operators_named() noexcept;

/// Hides our operators new and delete from the dynamic loader.
///
/// Where a program has none, each plugin is meant to get its own, and may have inlined one half of
/// a pair. Ours would displace the other half. The usual ones still count, since they call malloc.
void withdraw_operators(std::span<void* const> operators) noexcept;

}  // namespace sonde::allocation
