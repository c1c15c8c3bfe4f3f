#include "agent/heap.hpp"

namespace sonde::agent {

bool has_allocation_functions() noexcept { return false; }
const char* intercept_allocations() {
    return "only the library sonde-heap stands in front of it. Use that one";
}

}  // namespace sonde::agent
