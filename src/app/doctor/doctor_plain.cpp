#include "app/doctor/doctor.hpp"

namespace sonde::doctor {

// On Windows and macOS, nothing that a recording does to its process is in the way of the next.
Result<std::string> run_trial(const std::function<Result<std::string>()>& trial) { return trial(); }

std::vector<Finding> examine_system() { return {}; }

}  // namespace sonde::doctor
