#include "os/cgroup/cgroup.hpp"

namespace sonde::os {

Result<Handle> open_cgroup(const std::string& /*folder*/) {
    return fail("--cgroup works only on Linux");
}

Result<std::vector<uint32_t>> processes_in_cgroup(const std::string& folder) {
    return open_cgroup(folder).error();
}

}  // namespace sonde::os
