#pragma once

#if defined(_WIN32)
#include <winsock2.h>
#include <ws2tcpip.h>
#else
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>
#endif

#include "os/files/file.hpp"

/// Where Berkeley's sockets and Windows' differ.
namespace sonde::serve {

/// Call it before any other use of sockets.
void prepare_sockets();
/// Listens there, without blocking. The error has no context, and its code is EADDRINUSE if the
/// port is taken.
Result<Handle> listen_at(const addrinfo& address);

}  // namespace sonde::serve
