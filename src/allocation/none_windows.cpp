#include "agent/heap.hpp"

namespace sonde::agent {

bool has_allocation_functions() noexcept { return false; }
const char* intercept_allocations() {
    return "only sonde-heap.dll stands in front of it. Use that library";
}

}  // namespace sonde::agent
