#pragma once

#include "engines/engine.hpp"

namespace sonde::engines::bpf {

/// Samples other processes with BPF programs, which a timer on each CPU runs. perf's events report
/// their threads, mappings and context switches.
Opened open_engine(const Request& request, Feedback& feedback);

}  // namespace sonde::engines::bpf
