#include "os/capabilities.hpp"

namespace sonde {

bool drop_capabilities(const std::function<bool()>& /*reaches_its_files*/) { return true; }
bool has_privileges() { return false; }
bool can_signal_anyone() { return false; }
bool can_trace_with_bpf() { return false; }

}  // namespace sonde
