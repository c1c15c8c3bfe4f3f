#pragma once

#include <functional>

#include "in_process/signals/guard.hpp"

namespace sonde::interposers {

/// Makes `call`, which confines the host. If the library cannot go on under that, it writes its
/// file and ends its threads first.
long confine(const in_process::Confinement& confinement, const std::function<long()>& call);

}  // namespace sonde::interposers
