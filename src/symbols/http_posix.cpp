#include <curl/curl.h>
#include <dlfcn.h>

#include <cerrno>
#include <cmath>
#include <csignal>
#include <memory>

#include "symbols/http.hpp"

namespace sonde::symbols {
namespace {

#if defined(__APPLE__)
constexpr const char* kCurlLibrary = "libcurl.4.dylib";
#else
constexpr const char* kCurlLibrary = "libcurl.so.4";
#endif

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
};

struct Transfer {
    const HttpRequest& request;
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
    // The recorder blocks these, so that it can still save the profile.
    sigset_t pending{};
    ::sigpending(&pending);
    if (sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1)
        transfer.status = Error{"the download was interrupted", EINTR};
    return transfer.status ? 0 : 1;
}

}  // namespace

Result<bool> http_get(const HttpRequest& request, Output& body) {
    static const Curl kCurl;
    std::unique_ptr<CURL, decltype(kCurl.cleanup)> handle(
        kCurl.init != nullptr ? kCurl.init() : nullptr, kCurl.cleanup);
    if (!handle) return fail("{} is not installed", kCurlLibrary);
    auto set = [&](CURLoption option, auto value) { kCurl.set(handle.get(), option, value); };
    Transfer transfer{request, body};
    std::array<char, CURL_ERROR_SIZE> reason{};
    long seconds = std::lround(std::ceil(request.timeout_seconds));
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_USERAGENT, "Sonde");
    set(CURLOPT_ERRORBUFFER, reason.data());
    set(CURLOPT_ACCEPT_ENCODING, "");
    for (CURLoption flag : {CURLOPT_FOLLOWLOCATION, CURLOPT_FAILONERROR, CURLOPT_NOSIGNAL})
        set(flag, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
    set(CURLOPT_CONNECTTIMEOUT, std::min(seconds, 10L));
    set(CURLOPT_LOW_SPEED_TIME, seconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1024L);
    set(CURLOPT_MAXFILESIZE_LARGE, static_cast<curl_off_t>(request.max_size));
    set(CURLOPT_WRITEFUNCTION, take_bytes);
    set(CURLOPT_WRITEDATA, &transfer);
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, note_progress);
    set(CURLOPT_XFERINFODATA, &transfer);

    CURLcode result = kCurl.perform(handle.get());
    long status = 0;
    kCurl.get(handle.get(), CURLINFO_RESPONSE_CODE, &status);
    SONDE_TRY(transfer.status);
    if (means_missing(status) || result == CURLE_FILE_COULDNT_READ_FILE) return false;
    if (result != CURLE_OK) return Error{reason.data()};
    return true;
}

}  // namespace sonde::symbols
