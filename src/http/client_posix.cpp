#include <curl/curl.h>
#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <memory>

#include "http/client.hpp"
#include "os/environment.hpp"

namespace sonde::http {
namespace {

#if defined(__APPLE__)
constexpr const char* kCurlLibrary = "libcurl.4.dylib";
#else
constexpr const char* kCurlLibrary = "libcurl.so.4";
#endif

constexpr std::array kProxyVariables{"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy",
                                     "ALL_PROXY"};

/// Loaded on first use: with the thirty libraries that it needs, it would slow every start.
struct Curl {
    template <class Function>
    Function* find(const char* name) const {
        return library != nullptr ? reinterpret_cast<Function*>(::dlsym(library, name)) : nullptr;
    }

    void* library = ::dlopen(kCurlLibrary, RTLD_NOW);
    decltype(curl_easy_init)* init = find<decltype(curl_easy_init)>("curl_easy_init");
    decltype(curl_easy_setopt)* set = find<decltype(curl_easy_setopt)>("curl_easy_setopt");
    decltype(curl_easy_perform)* perform = find<decltype(curl_easy_perform)>("curl_easy_perform");
    decltype(curl_easy_getinfo)* get = find<decltype(curl_easy_getinfo)>("curl_easy_getinfo");
    decltype(curl_easy_cleanup)* cleanup = find<decltype(curl_easy_cleanup)>("curl_easy_cleanup");
    decltype(curl_easy_reset)* reset = find<decltype(curl_easy_reset)>("curl_easy_reset");
    decltype(curl_slist_append)* append = find<decltype(curl_slist_append)>("curl_slist_append");
    decltype(curl_slist_free_all)* free_list =
        find<decltype(curl_slist_free_all)>("curl_slist_free_all");
};

const Curl& curl() {
    static const Curl kCurl;
    return kCurl;
}

/// libcurl reads its variables even in a setuid program, whose caller has chosen them.
bool is_set_by_stranger(const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr && value != environment_variable(variable);
}

Result<std::shared_ptr<void>> open_handle() {
    // It would write the connection's keys to that file, and no option prevents it.
    if (is_set_by_stranger("SSLKEYLOGFILE"))
        return fail("a setuid program cannot push while SSLKEYLOGFILE is set");
    CURL* handle = curl().init != nullptr ? curl().init() : nullptr;
    if (handle == nullptr) return fail("{} is not installed", kCurlLibrary);
    return std::shared_ptr<void>(handle, curl().cleanup);
}

/// One use of a handle.
class Exchange {
public:
    Exchange(CURL* handle, const std::string& url) : handle_(handle) {
        set(CURLOPT_URL, url.c_str());
        set(CURLOPT_USERAGENT, "Sonde");
        set(CURLOPT_ERRORBUFFER, reason_.data());
        set(CURLOPT_NOSIGNAL, 1L);
        set(CURLOPT_NOPROGRESS, 0L);
        if (std::ranges::any_of(kProxyVariables, is_set_by_stranger)) set(CURLOPT_PROXY, "");
    }
    Exchange(const Exchange&) = delete;
    Exchange& operator=(const Exchange&) = delete;
    ~Exchange() { curl().reset(handle_); }

    template <class Value>
    void set(CURLoption option, Value value) {
        curl().set(handle_, option, value);
    }
    template <class Value>
    uint64_t number(CURLINFO which) {
        Value value = 0;
        curl().get(handle_, which, &value);
        return static_cast<uint64_t>(std::max<Value>(value, 0));
    }
    CURLcode perform() { return curl().perform(handle_); }
    Error failure() const { return {reason_.data()}; }

private:
    CURL* handle_;
    std::array<char, CURL_ERROR_SIZE> reason_{};
};

struct Transfer {
    const Download& request;
    Output& body;
    uint64_t size = 0;
    Result<> status;
};

size_t take_bytes(char* bytes, size_t /*one*/, size_t count, void* context) {
    auto& transfer = *static_cast<Transfer*>(context);
    transfer.status = (transfer.size += count) > transfer.request.max_size
                          ? fail("it sent over {}", size_text(transfer.request.max_size))
                          : transfer.body.write(as_bytes({bytes, count}));
    return transfer.status ? count : 0;
}

int note_progress(void* context, curl_off_t total, curl_off_t done, curl_off_t /*to_send*/,
                  curl_off_t /*sent*/) {
    auto& transfer = *static_cast<Transfer*>(context);
    transfer.request.progress(static_cast<uint64_t>(done), static_cast<uint64_t>(total));
    if (transfer.status) transfer.status = check_for_interrupt();
    return transfer.status ? 0 : 1;
}

size_t keep_reply(char* bytes, size_t /*one*/, size_t count, void* context) {
    std::string& body = *static_cast<std::string*>(context);
    body.append(bytes, std::min(count, Reply::kMostKept - body.size()));
    return count;
}

int ask_to_go_on(void* context, curl_off_t /*total*/, curl_off_t /*done*/, curl_off_t /*to_send*/,
                 curl_off_t /*sent*/) {
    return static_cast<const Upload*>(context)->keeps_going() ? 0 : 1;
}

}  // namespace

Result<> check_for_interrupt() {
    // The recorder blocks these, so that it can still save the profile.
    sigset_t pending{};
    ::sigpending(&pending);
    if (sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1)
        return Error{"the download was interrupted", EINTR};
    return {};
}

Result<bool> get(const Download& request, Output& body) {
    SONDE_ASSIGN(std::shared_ptr<void> handle, open_handle());
    Exchange exchange(handle.get(), request.url);
    auto set = [&](CURLoption option, auto value) { exchange.set(option, value); };
    Transfer transfer{request, body};
    long seconds = std::lround(std::ceil(request.timeout_seconds));
    set(CURLOPT_ACCEPT_ENCODING, "");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
    set(CURLOPT_CONNECTTIMEOUT, std::min(seconds, 10L));
    set(CURLOPT_LOW_SPEED_TIME, seconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1024L);
    set(CURLOPT_MAXFILESIZE_LARGE, static_cast<curl_off_t>(request.max_size));
    set(CURLOPT_WRITEFUNCTION, take_bytes);
    set(CURLOPT_WRITEDATA, &transfer);
    set(CURLOPT_XFERINFOFUNCTION, note_progress);
    set(CURLOPT_XFERINFODATA, &transfer);

    CURLcode result = exchange.perform();
    SONDE_TRY(transfer.status);
    if (means_missing(exchange.number<long>(CURLINFO_RESPONSE_CODE)) ||
        result == CURLE_FILE_COULDNT_READ_FILE)
        return false;
    if (result != CURLE_OK) return exchange.failure();
    return true;
}

Result<Poster> Poster::create() {
    Poster poster;
    SONDE_ASSIGN(poster.session_, open_handle());
    return poster;
}

Result<Reply> Poster::post(const Upload& upload) {
    // Without the first, curl would wait for leave to send a large body.
    std::unique_ptr<curl_slist, decltype(Curl::free_list)> headers(
        curl().append(nullptr, "Expect:"), curl().free_list);
    for (const std::string& header : upload.headers) {
        if (!headers || curl().append(headers.get(), header.c_str()) == nullptr)
            return fail("out of memory");
    }
    Reply reply;
    Exchange exchange(session_.get(), upload.url);
    exchange.set(CURLOPT_HTTPHEADER, headers.get());
    exchange.set(CURLOPT_POSTFIELDS, upload.body.data());
    exchange.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(upload.body.size()));
    exchange.set(CURLOPT_TIMEOUT_MS, static_cast<long>(upload.timeout / kMillisecond + 1));
    exchange.set(CURLOPT_WRITEFUNCTION, keep_reply);
    exchange.set(CURLOPT_WRITEDATA, &reply.body);
    exchange.set(CURLOPT_XFERINFOFUNCTION, ask_to_go_on);
    exchange.set(CURLOPT_XFERINFODATA, &upload);
    if (exchange.perform() != CURLE_OK) return exchange.failure();
    reply.status = exchange.number<long>(CURLINFO_RESPONSE_CODE);
    reply.retry_after_seconds = exchange.number<curl_off_t>(CURLINFO_RETRY_AFTER);
    return reply;
}

}  // namespace sonde::http
