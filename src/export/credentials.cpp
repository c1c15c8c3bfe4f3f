#include "export/credentials.hpp"

#include <algorithm>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "os/environment.hpp"
#include "os/files/file.hpp"

namespace sonde::exporter {
namespace {

constexpr size_t kLongestSecret = 8 * kKiB;

std::string to_base64(std::string_view text) {
    namespace iterators = boost::archive::iterators;
    using Encoder = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
    std::string encoded(Encoder(text.data()), Encoder(text.data() + text.size()));
    encoded.resize((encoded.size() + 3) / 4 * 4, '=');
    return encoded;
}

}  // namespace

bool is_plain_word(std::string_view text) {
    return std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
}

Result<Credentials> Credentials::of(const std::string& user, const std::string& secret) {
    std::string pair = user + ":" + secret;
    if (pair.size() > kLongestSecret)
        return fail("the credentials have over {}", size_text(kLongestSecret));
    if (user.empty() ? !is_plain_word(secret) : printable(pair) != pair)
        return fail("the credentials must be one line, and a token has only visible ASCII");
    Credentials credentials;
    std::string sent = user.empty() ? secret : to_base64(pair);
    if (!sent.empty()) credentials.header_ = (user.empty() ? "Bearer " : "Basic ") + sent;
    credentials.secrets_ = {sent, secret};
    return credentials;
}

Result<Credentials> Credentials::read(const std::string& file) {
    if (!file.empty()) {
        // The file is read again for each request, so it cannot be a pipe.
        SONDE_ASSIGN(File opened, File::open_untrusted(file));
        SONDE_ASSIGN(Buffer bytes, read_up_to(opened, 2 * kLongestSecret));
        std::string text(trimmed(without_byte_order_mark(as_text(bytes))));
        if (text.empty()) return fail("{} holds no credentials", file);
        size_t colon = text.find(':');
        return colon == std::string::npos ? of("", text)
                                          : of(text.substr(0, colon), text.substr(colon + 1));
    }
    std::string token(trimmed(environment_variable("SONDE_PUSH_TOKEN")));
    std::string user = environment_variable("SONDE_PUSH_USER");
    std::string password = environment_variable("SONDE_PUSH_PASSWORD");
    if (!token.empty() && !user.empty())
        return fail("set SONDE_PUSH_TOKEN or SONDE_PUSH_USER, not both");
    if (user.empty() && !password.empty()) return fail("SONDE_PUSH_PASSWORD needs SONDE_PUSH_USER");
    return of(user, user.empty() ? token : password);
}

std::string Credentials::hidden_in(std::string text) const {
    constexpr std::string_view kMask = "[hidden]";
    for (const std::string& secret : secrets_) {
        for (size_t at = 0; !secret.empty() && (at = text.find(secret, at)) != std::string::npos;
             at += kMask.size())
            text.replace(at, secret.size(), kMask);
    }
    return text;
}

}  // namespace sonde::exporter
