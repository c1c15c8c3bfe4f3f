#include "agent/environment.hpp"
#include "agent/heap.hpp"

namespace sonde::agent {
namespace {

const struct Starter {
    Starter() noexcept { start_from_environment(false); }
} kStarter;

}  // namespace

bool has_allocation_functions() noexcept { return true; }

}  // namespace sonde::agent
