#include "export/options.hpp"

#include <algorithm>

#include "base/checksum.hpp"
#include "export/credentials.hpp"
#include "os/environment.hpp"
#include "os/files/paths.hpp"
#include "os/files/user_folders.hpp"

namespace sonde::exporter {
namespace {

Result<> check_url(std::string& url) {
    if (url.empty())
        return fail("there is no server to push to. Give its URL, or set SONDE_PUSH_URL");
    // None of these messages repeats the URL, since it may hold a password.
    if (!url.starts_with("http://") && !url.starts_with("https://"))
        return fail("the server's URL must begin with http:// or https://");
    if (url.find('@') != std::string::npos)
        return fail(
            "the server's URL may hold no credentials, which others could see. Set "
            "SONDE_PUSH_USER and SONDE_PUSH_PASSWORD");
    constexpr size_t kLongestUrl = 2048;
    if (!is_plain_word(url) || url.find_first_of("?#\\") != std::string::npos ||
        url.size() > kLongestUrl)
        return fail("the server's URL must be at most {} ASCII characters, without spaces, ? or #",
                    kLongestUrl);
    size_t host = url.find("//") + 2;
    if (host == url.size() || url[host] == '/' || url[host] == ':')
        return fail("the server's URL has no host");
    while (url.ends_with('/')) url.pop_back();
    return {};
}

Result<> choose_spool(Options& options) {
    if (options.spool.empty()) options.spool = environment_variable("SONDE_PUSH_SPOOL");
    // What waits for one server must never go to another.
    std::string name =
        format("spool-{:08x}", checksum(as_bytes(options.url + " " + options.tenant)));
    options.spool =
        options.spool.empty() ? private_folder(cache_folder(name)) : join_path(options.spool, name);
    if (options.spool.empty())
        return fail("this user has no private cache folder to spool in. Set SONDE_PUSH_SPOOL");
    if (is_absolute(options.spool)) return {};
    SONDE_ASSIGN(std::string folder, working_folder());
    options.spool = join_path(folder, options.spool);
    return {};
}

}  // namespace

std::string plain_name(std::string_view text) {
    auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
    std::string name(text.substr(0, kMaxLabelSize - 1));
    for (char& letter : name) {
        bool is_letter = (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
        if (!is_letter && !is_digit(letter)) letter = '_';
    }
    return name.empty() || is_digit(name[0]) ? "_" + name : name;
}

Result<> add_label(Options& options, std::string_view text) {
    size_t equals = text.find('=');
    if (equals == std::string_view::npos) return fail("the label \"{}\" is not KEY=VALUE", text);
    std::string key(text.substr(0, equals));
    std::string_view value = text.substr(equals + 1);
    if (key != plain_name(key) || key.starts_with("__"))
        return fail(
            "a label's key has letters, digits and _, and begins with neither a digit nor __, "
            "unlike \"{}\"",
            key.substr(0, kMaxLabelSize));
    if (value.size() > kMaxLabelSize || printable(value) != value)
        return fail("the label {} must be at most {} bytes of UTF-8, without control characters",
                    key, kMaxLabelSize);
    if (!options.labels.emplace(key, value).second) return fail("the label {} is given twice", key);
    if (options.labels.size() > kMaxLabels) return fail("there are over {} labels", kMaxLabels);
    return {};
}

Result<> settle(Options& options) {
    for (auto [text, name] : {std::pair{&options.url, "SONDE_PUSH_URL"},
                              {&options.tenant, "SONDE_PUSH_TENANT"},
                              {&options.credentials_file, "SONDE_PUSH_CREDENTIALS"}}) {
        if (text->empty()) *text = environment_variable(name);
    }
    SONDE_TRY(check_url(options.url));
    constexpr size_t kLongestTenant = 150;
    if (!is_plain_word(options.tenant) || options.tenant.size() > kLongestTenant)
        return fail("a tenant is at most {} ASCII characters, without spaces", kLongestTenant);
    constexpr uint64_t kLargestPart = 256 * kMiB;
    if (options.part_size < kSmallestPart || options.part_size > kLargestPart)
        return fail("a part's size is from {} to {}", size_text(kSmallestPart),
                    size_text(kLargestPart));
    SONDE_TRY(Credentials::read(options.credentials_file));
    options.host = printable(host_name());
    return choose_spool(options);
}

}  // namespace sonde::exporter
