#pragma once

#include "base/error.hpp"
#include "base/feedback.hpp"
#include "engines/etw/protocol.hpp"

namespace sonde::engines::etw {

/// "PROVIDER[:KEYWORDS[:LEVEL]]". PROVIDER is a GUID, the name of one that is installed, or else
/// the name that an EventSource or a TraceLogging provider makes its GUID from, which "*" forces.
Result<Provider> parse_provider(std::string_view text, Feedback& feedback);

}  // namespace sonde::engines::etw
