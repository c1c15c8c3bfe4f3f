#include <algorithm>

#include "http/client.hpp"
#include "os/clock.hpp"
#include "os/environment.hpp"
#include "os/windows.hpp"

// It needs windows.h first.
#include <winhttp.h>

namespace sonde::http {
namespace {

using namespace windows;

/// Loaded on first use, and only from System32.
#define SONDE_WINHTTP(name) SONDE_SYSTEM_FUNCTION(L"winhttp.dll", WinHttp##name)

struct Closer {
    void operator()(HINTERNET handle) const { SONDE_WINHTTP(CloseHandle)(handle); }
};
using Internet = std::unique_ptr<void, Closer>;

Error last_error() {
    switch (DWORD code = ::GetLastError()) {
        case ERROR_WINHTTP_TIMEOUT: return fail("it timed out");
        case ERROR_WINHTTP_NAME_NOT_RESOLVED: return fail("its name is unknown");
        case ERROR_WINHTTP_CANNOT_CONNECT: return fail("cannot connect to it");
        case ERROR_WINHTTP_SECURE_FAILURE: return fail("its certificate is not trusted");
        default: return error("the request failed", code);
    }
}

std::string url_decoded(std::string_view text) {
    std::string plain(take_until(text, '%'));
    while (!text.empty()) {
        std::string_view part = take_until(text, '%');
        Buffer byte = from_hex(part.substr(0, 2));
        plain += byte.empty() ? format("%{}", part) : format("{}{}", as_text(byte), part.substr(2));
    }
    return plain;
}

/// Copies from `read`, which gives 0 at the end.
Result<bool> copy(const Download& request, uint64_t total, Output& body,
                  const std::function<Result<size_t>(std::span<uint8_t>)>& read) {
    constexpr uint64_t kLeastPerSecond = kKiB;
    Buffer buffer(64 * kKiB);
    Nanoseconds start = monotonic_now();
    for (uint64_t done = 0;;) {
        SONDE_ASSIGN(size_t size, read(buffer));
        done += size;
        if (std::max(total, done) > request.max_size)
            return fail("it sent over {}", size_text(request.max_size));
        if (size == 0) return done >= total ? Result(true) : fail("it broke off");
        if (static_cast<double>(monotonic_now() - start) / kSecond >
            request.timeout_seconds + static_cast<double>(done) / kLeastPerSecond)
            return fail("it is too slow");
        SONDE_TRY(body.write(Bytes(buffer).first(size)));
        request.progress(done, total);
    }
}

Result<bool> get_file(std::string_view path, const Download& request, Output& body) {
    // "/C:/folder", or "server/share".
    bool has_drive = path.find(':') == 2;
    auto file = File::open(
        url_decoded(path.starts_with('/') ? path.substr(has_drive ? 1 : 0) : format("//{}", path)));
    if (!file) return false;
    return copy(request, 0, body, [&](std::span<uint8_t> into) { return file->read(into); });
}

/// The system's proxy, unless the usual variables name one.
Internet open_session(bool is_secure) {
    std::string proxy = environment_variable(is_secure ? "HTTPS_PROXY" : "HTTP_PROXY");
    if (size_t scheme = proxy.find("://"); scheme != std::string::npos) proxy.erase(0, scheme + 3);
    proxy = proxy.substr(0, proxy.find('/'));
    proxy.erase(0, proxy.rfind('@') + 1);
    std::string hosts = environment_variable("NO_PROXY");
    std::string exempt;
    for (std::string_view rest = hosts; !rest.empty();) {
        std::string_view host = trimmed(take_until(rest, ','));
        exempt += format("{0};*.{0};", host.substr(host.starts_with('.') ? 1 : 0));
    }
    if (proxy.empty())
        return Internet(SONDE_WINHTTP(Open)(L"Sonde", WINHTTP_ACCESS_TYPE_AUTOMATIC_PROXY, nullptr,
                                            nullptr, 0));
    return Internet(SONDE_WINHTTP(Open)(L"Sonde", WINHTTP_ACCESS_TYPE_NAMED_PROXY,
                                        wide(proxy).c_str(),
                                        exempt.empty() ? nullptr : wide(exempt).c_str(), 0));
}

uint64_t number_in(HINTERNET response, DWORD header) {
    std::array<wchar_t, 32> text{};
    DWORD size = sizeof text;
    SONDE_WINHTTP(QueryHeaders)(response, header, nullptr, text.data(), &size, nullptr);
    return parse_number(narrow(text.data())).value_or(0);
}

/// A request that is ready to be sent.
struct Call {
    Internet server;
    Internet request;
};

/// Opens `session` too, if that is null.
Result<Call> prepare_call(std::shared_ptr<void>& session, const wchar_t* verb,
                          const std::string& address, int patience_ms) {
    if (SONDE_WINHTTP(Open) == nullptr) return fail("winhttp.dll is missing");
    std::wstring url = wide(address);
    URL_COMPONENTS parts{.dwStructSize = sizeof parts,
                         .dwHostNameLength = MAXDWORD,
                         .dwUserNameLength = MAXDWORD,
                         .dwPasswordLength = MAXDWORD,
                         .dwUrlPathLength = MAXDWORD};
    if (SONDE_WINHTTP(CrackUrl)(url.c_str(), 0, 0, &parts) == 0)
        return fail("its address is invalid");
    bool is_secure = parts.nScheme == INTERNET_SCHEME_HTTPS;
    if (!session) session = open_session(is_secure);
    if (!session) return last_error();
    SONDE_WINHTTP(SetTimeouts)(session.get(), patience_ms, std::min(patience_ms, 10'000),
                               patience_ms, patience_ms);
    Call call{Internet(SONDE_WINHTTP(Connect)(
        session.get(), std::wstring(parts.lpszHostName, parts.dwHostNameLength).c_str(),
        parts.nPort, 0))};
    if (!call.server) return last_error();
    call.request.reset(SONDE_WINHTTP(OpenRequest)(call.server.get(), verb, parts.lpszUrlPath,
                                                  nullptr, nullptr, nullptr,
                                                  is_secure ? WINHTTP_FLAG_SECURE : 0));
    if (!call.request) return last_error();
    auto credential = [](const wchar_t* text, DWORD size) {
        return wide(url_decoded(narrow({text, size})));
    };
    if (parts.dwUserNameLength != 0)
        SONDE_WINHTTP(SetCredentials)(
            call.request.get(), WINHTTP_AUTH_TARGET_SERVER, WINHTTP_AUTH_SCHEME_BASIC,
            credential(parts.lpszUserName, parts.dwUserNameLength).c_str(),
            credential(parts.lpszPassword, parts.dwPasswordLength).c_str(), nullptr);
    return call;
}

/// Returns the status.
Result<uint64_t> send_call(const Call& call, const std::wstring& headers, Bytes body) {
    auto size = static_cast<DWORD>(body.size());
    if (SONDE_WINHTTP(SendRequest)(call.request.get(), headers.empty() ? nullptr : headers.c_str(),
                                   static_cast<DWORD>(headers.size()),
                                   const_cast<uint8_t*>(body.data()), size, size, 0) == 0 ||
        SONDE_WINHTTP(ReceiveResponse)(call.request.get(), nullptr) == 0)
        return last_error();
    return number_in(call.request.get(), WINHTTP_QUERY_STATUS_CODE);
}

Result<size_t> read_body(const Call& call, std::span<uint8_t> into) {
    DWORD size = 0;
    if (SONDE_WINHTTP(ReadData)(call.request.get(), into.data(), static_cast<DWORD>(into.size()),
                                &size) == 0)
        return last_error();
    return size_t{size};
}

}  // namespace

Result<bool> get(const Download& request, Output& body) {
    constexpr std::string_view kFile = "file://";
    if (request.url.starts_with(kFile))
        return get_file(std::string_view(request.url).substr(kFile.size()), request, body);
    std::shared_ptr<void> session;
    SONDE_ASSIGN(Call call, prepare_call(session, L"GET", request.url,
                                         static_cast<int>(request.timeout_seconds * 1000)));
    SONDE_ASSIGN(uint64_t status, send_call(call, {}, {}));
    if (means_missing(status)) return false;
    if (status != HTTP_STATUS_OK) return fail("it answered with the status {}", status);
    return copy(request, number_in(call.request.get(), WINHTTP_QUERY_CONTENT_LENGTH), body,
                [&](std::span<uint8_t> into) { return read_body(call, into); });
}

Result<Poster> Poster::create() { return Poster(); }

Result<Reply> Poster::post(const Upload& upload) {
    SONDE_ASSIGN(Call call, prepare_call(session_, L"POST", upload.url,
                                         static_cast<int>(upload.timeout / kMillisecond + 1)));
    DWORD features = WINHTTP_DISABLE_REDIRECTS;
    if (SONDE_WINHTTP(SetOption)(call.request.get(), WINHTTP_OPTION_DISABLE_FEATURE, &features,
                                 sizeof features) == 0)
        return last_error();
    std::string headers;
    for (const std::string& header : upload.headers) headers += header + "\r\n";
    Reply reply;
    SONDE_ASSIGN(reply.status, send_call(call, wide(headers), upload.body));
    reply.retry_after_seconds = number_in(call.request.get(), WINHTTP_QUERY_RETRY_AFTER);
    Buffer buffer(Reply::kMostKept);
    if (auto size = read_body(call, buffer)) reply.body = as_text(Bytes(buffer).first(*size));
    return reply;
}

}  // namespace sonde::http
