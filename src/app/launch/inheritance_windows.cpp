#include "app/launch/inheritance.hpp"

namespace sonde::launch {

// A child inherits nothing that we change, and handles have no limit to speak of.
void reserve_standard_streams() {}
void remember_inheritance() {}
void raise_descriptor_limit() {}

// A command shares our environment and our standard handles.
void withhold_variable(const char* /*name*/) {}
void lend_descriptors(const std::vector<std::string>& /*own_paths*/) {}
void close_lent_descriptors() {}

}  // namespace sonde::launch
