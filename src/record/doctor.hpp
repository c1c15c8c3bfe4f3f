#pragma once

#include "base/error.hpp"

namespace sonde::record {

struct Finding {
    std::string subject;
    bool works = false;
    /// What was found, or the cause and the remedy.
    std::string text;
    bool is_engine = false;
};

/// Records `workload`, which should be busy for a tenth of a second, with each engine in turn, and
/// tries what else depends on the machine. It samples no process that it has not started.
std::vector<Finding> examine_machine(const std::vector<std::string>& workload);

/// The path of this program.
std::string own_program();

}  // namespace sonde::record
