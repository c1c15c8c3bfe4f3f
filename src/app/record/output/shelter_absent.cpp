#include "app/record/output/shelter.hpp"

namespace sonde::record {

bool needs_shelter(const std::string& /*home*/) { return false; }
Shelters::Shelters(const std::string& /*home*/) {}
Result<File> Shelters::create_next() { return Error{}; }
Result<File> open_sheltered(const std::string& /*home*/) { return Error{}; }
Result<File> link_as(const File& /*file*/, const std::string& /*path*/) { return Error{}; }

}  // namespace sonde::record
