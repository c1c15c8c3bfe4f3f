#pragma once

#include <functional>

#include "base/error.hpp"

namespace sonde::doctor {

struct Finding {
    std::string subject;
    bool works = false;
    /// What was found, or the cause and the remedy.
    std::string text;
    bool is_engine = false;

    static Finding of(std::string_view subject, const Result<std::string>& result) {
        return {std::string(subject), static_cast<bool>(result),
                result ? *result : result.error().message};
    }
};

/// Records `workload`, which should be busy for a tenth of a second, with each engine in turn, and
/// tries what else depends on the machine. It samples no process that it has not started.
std::vector<Finding> examine_machine(const std::vector<std::string>& workload);

// These depend on the system.
/// A recording takes over its process, and a filter may kill it, so this may use a child.
Result<std::string> run_trial(const std::function<Result<std::string>()>& trial);
/// All but the engines.
std::vector<Finding> examine_system();

}  // namespace sonde::doctor
