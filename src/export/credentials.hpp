#pragma once

#include "base/error.hpp"

namespace sonde::exporter {

/// Whether `text` is all visible ASCII, and so cannot break out of a header.
bool is_plain_word(std::string_view text);

class Credentials {
public:
    /// From `file` if that is not empty, and otherwise from the environment. There may be none.
    static Result<Credentials> read(const std::string& file);

    /// The value of the header Authorization, or nothing.
    const std::string& header() const { return header_; }
    /// Masks the secrets in a server's reply, which may repeat the request.
    std::string hidden_in(std::string text) const;

private:
    static Result<Credentials> of(const std::string& user, const std::string& secret);

    std::string header_;
    std::vector<std::string> secrets_;
};

}  // namespace sonde::exporter
