#pragma once

#include <optional>

#include "os/files/file.hpp"

/// Only DWARF says which .dwo files are needed, and on Linux the child that reads it can open no
/// file. So it asks its parent, over a socket. Other systems have only `request_dwo_file`.
namespace sonde::debuginfo {

/// In the child: has `request_dwo_file` use this socket.
void send_dwo_requests_to(int socket);
/// In the child. Nothing unless there is a .dwo file at `path`.
std::optional<File> request_dwo_file(const std::string& path);

/// In the parent, once `socket` is readable. It never blocks. False once the child has hung up.
bool answer_dwo_request(int socket);

}  // namespace sonde::debuginfo
