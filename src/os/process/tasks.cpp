#include "os/process/tasks.hpp"

#include <algorithm>

#include "os/environment.hpp"

namespace sonde::os {

std::set<uint32_t>& own_workers() {
    static std::set<uint32_t> pids;
    return pids;
}

std::vector<uint32_t> with_descendants(const std::vector<uint32_t>& roots) {
    std::vector<uint32_t> pids;
    std::set<uint32_t> listed;
    for (uint32_t root : roots) {
        if (listed.insert(root).second) pids.push_back(root);
    }
    for (size_t i = 0; i < pids.size(); i++) {
        for (uint32_t child : children_of(pids[i])) {
            auto status = process_status(child);
            if (status && status->state != TaskStatus::State::kDead && child != own_process_id() &&
                listed.insert(child).second)
                pids.push_back(child);
        }
    }
    return pids;
}

}  // namespace sonde::os
