#pragma once

#include <memory>

#include "base/feedback.hpp"
#include "engines/etw/protocol.hpp"
#include "os/files/file.hpp"

namespace sonde::engines::etw {

/// The recorder's end of the pipe.
class Client {
public:
    /// Starts the helper, for which Windows may ask the user.
    static Result<std::unique_ptr<Client>> connect(Feedback& feedback);
    Client() = default;
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    /// Gives the helper a moment to clean up.
    ~Client();

    /// Fails with the helper's message, or if it is gone or silent for a minute.
    Result<Buffer> ask(const Request& request);

private:
    /// `begin` starts an overlapped call. Returns the bytes that it has moved.
    template <class Begin>
    Result<size_t> complete(Begin begin);
    Result<> receive(std::span<uint8_t> into);

    Handle pipe_;
    Handle done_;
    Handle helper_;
};

}  // namespace sonde::engines::etw
