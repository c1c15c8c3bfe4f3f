#include "lib/core/heap.hpp"

namespace sonde::lib {

bool has_allocation_functions() noexcept { return false; }
const char* intercept_allocations() {
    return "only the library sonde-heap stands in front of it. Use that one";
}

}  // namespace sonde::lib
