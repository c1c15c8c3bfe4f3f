#pragma once

#include "runtimes/ruby/options.hpp"
#include "runtimes/runtime.hpp"

namespace sonde::runtimes::ruby {

/// CRuby. The mode must not be Mode::kOff.
RuntimeKind runtime_kind(Options options);

}  // namespace sonde::runtimes::ruby
