#pragma once

#include <sys/types.h>

#include <functional>

#include "os/files/file.hpp"

namespace sonde::launch {

/// An idle child of Sonde's, with a socket to it. No engine records it. Only on Linux.
class Helper {
public:
    /// The child has all signals blocked, and no descriptor but its end of the socket and `kept`.
    /// It exits when `work` returns.
    Helper(const std::function<void(int socket)>& work, std::vector<int> kept = {});
    Helper(const Helper&) = delete;
    Helper& operator=(const Helper&) = delete;
    /// Kills the child and reaps it.
    ~Helper();

    /// 0 if the child could not be started.
    pid_t pid() const { return pid_; }
    int socket() const { return socket_.get(); }

private:
    pid_t pid_ = 0;
    Handle socket_;
};

/// Has `ps`, `pkill` and `killall` see this process as `name`. Of its command line only
/// `last_words` stay.
void rename_helper(const char* name, std::span<const std::string> last_words = {});

}  // namespace sonde::launch
