#include "engines/bpf/engine.hpp"

namespace sonde::engines::bpf {

Opened open_engine(const Request& /*request*/, Feedback& /*feedback*/) {
    return fail("this Sonde was built without it. Build it with SONDE_WITH_BPF");
}

}  // namespace sonde::engines::bpf
