#pragma once

#include "http/client.hpp"

namespace sonde::debuginfo {

/// As `http::get`. On Linux, a privileged process leaves the exchange with the server to a child
/// that has given up those privileges.
Result<bool> fetch(const http::Download& request, Output& body);

}  // namespace sonde::debuginfo
