#pragma once

#include "base/stream.hpp"

/// One request and its answer on each connection.
namespace sonde::serve {

constexpr uint64_t kMaxHeader = 16 * kKiB;
constexpr uint64_t kMaxBody = 16 * kMiB;

struct Request {
    std::string method;
    /// Without its query.
    std::string path;
    /// Without its port.
    std::string host;
    /// Of the page that has made it; empty if the browser does not say, or there is none.
    std::string origin;
    std::string body;
};

struct Response {
    unsigned status = 200;
    std::string_view type = "application/json";
    Buffer body;
    /// The one other origin whose pages may read it, if any.
    std::string shared_with;

    static Response refusal(unsigned status, std::string_view reason);
};

class Handler {
public:
    virtual ~Handler() = default;
    /// Whether the path has a secret in it. Other requests give way to those that do.
    virtual bool is_invited(std::string_view path) = 0;
    /// Sees a request before its body is read.
    virtual std::optional<Response> refuse(const Request& request) = 0;
    virtual Response answer(const Request& request) = 0;
};

class Connection : public Output {
public:
    /// Whatever has arrived, which is nothing only at the end.
    virtual Result<size_t> receive(std::span<uint8_t> into) = 0;
    /// The request is complete, and working out the answer may take long.
    virtual void begin_work() = 0;
};

Result<> exchange(Connection& connection, Handler& handler);

}  // namespace sonde::serve
