#include <cerrno>

#include "base/utf16.hpp"
#include "os/environment.hpp"
#include "os/random.hpp"
#include "os/windows.hpp"

// It needs windows.h first.
#include <bcrypt.h>

namespace sonde::windows {
namespace {

constexpr Nanoseconds kTick = 100;

int nearest_errno(DWORD code) {
    switch (code) {
        case ERROR_FILE_NOT_FOUND:
        case ERROR_PATH_NOT_FOUND: return ENOENT;
        case ERROR_FILE_EXISTS:
        case ERROR_ALREADY_EXISTS: return EEXIST;
        case ERROR_ACCESS_DENIED:
        case ERROR_SHARING_VIOLATION: return EACCES;
        case ERROR_DISK_FULL: return ENOSPC;
        case ERROR_BROKEN_PIPE:
        case ERROR_NO_DATA: return EPIPE;
        case ERROR_CANCELLED: return ECANCELED;
        default: return EIO;
    }
}

}  // namespace

Error error(std::string_view what, DWORD code) {
    std::array<wchar_t, 512> buffer{};
    DWORD size = ::FormatMessageW(
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
        nullptr, code, 0, buffer.data(), static_cast<DWORD>(buffer.size()), nullptr);
    std::string words = narrow({buffer.data(), size});
    words.erase(words.find_last_not_of(". \r\n") + 1);
    if (words.empty()) words = format("error {}", code);
    return within(what, {std::move(words), nearest_errno(code)});
}

Error failed(std::string_view verb, std::string_view object) {
    DWORD code = ::GetLastError();
    return error(format("cannot {} {}", verb, object), code);
}

std::wstring wide(std::string_view text) {
    std::u16string units = to_utf16(text);
    return {units.begin(), units.end()};
}

std::string narrow(std::wstring_view text) {
    return from_utf16(std::u16string(text.begin(), text.end()));
}

void* find_in_system(const wchar_t* library, const char* name) {
    HMODULE module = ::LoadLibraryExW(library, nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
    return module != nullptr ? reinterpret_cast<void*>(::GetProcAddress(module, name)) : nullptr;
}

const IMAGE_NT_HEADERS& headers_of(HMODULE module) noexcept {
    Address start = address_of(module) + reinterpret_cast<IMAGE_DOS_HEADER*>(module)->e_lfanew;
    return *static_cast<IMAGE_NT_HEADERS*>(pointer_to(start));
}

Extent Extent::of(HMODULE module) noexcept {
    return {address_of(module),
            module != nullptr ? headers_of(module).OptionalHeader.SizeOfImage : 0};
}

DWORD milliseconds(Nanoseconds duration) {
    return duration <= 0 ? 0
                         : static_cast<DWORD>(std::min<Nanoseconds>(
                               (duration - 1) / kMillisecond + 1, INFINITE - 1));
}

Nanoseconds duration_of(FILETIME time) {
    // Unsigned, because a file's times are whatever its owner chose.
    return static_cast<Nanoseconds>((uint64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime) *
                                    kTick);
}

Nanoseconds since_1970(FILETIME time) {
    constexpr uint64_t kFrom1601 = 11'644'473'600'000'000'000U;
    return static_cast<Nanoseconds>(static_cast<uint64_t>(duration_of(time)) - kFrom1601);
}

Timer::Timer() {
    constexpr DWORD kHighResolution = 2;
    for (DWORD flags : {kHighResolution, DWORD{0}}) {
        if (!handle_)
            handle_ = own(::CreateWaitableTimerExW(nullptr, nullptr, flags, TIMER_ALL_ACCESS));
    }
}

void Timer::wait(HANDLE wake, Nanoseconds timeout) const {
    LARGE_INTEGER due{.QuadPart = -(timeout / kTick)};
    if (timeout < kTick) return;
    if (::SetWaitableTimer(native(handle_), &due, 0, nullptr, nullptr, FALSE) != 0) {
        std::array handles{native(handle_), wake};
        ::WaitForMultipleObjects(wake != nullptr ? 2 : 1, handles.data(), FALSE, INFINITE);
    } else {
        ::WaitForSingleObject(wake != nullptr ? wake : ::GetCurrentProcess(),
                              milliseconds(timeout));
    }
}

}  // namespace sonde::windows

namespace sonde {

void wait_until_ready(int descriptor, Nanoseconds timeout) {
    ::WaitForSingleObject(descriptor >= 0 ? windows::native(descriptor) : ::GetCurrentProcess(),
                          windows::milliseconds(timeout));
}

uint32_t own_process_id() noexcept { return ::GetCurrentProcessId(); }

std::string own_program() { return windows::path_of(nullptr); }

std::string environment_variable(const char* name) {
    std::wstring key = windows::wide(name);
    return windows::narrow(windows::text_from([&](wchar_t* buffer, DWORD size) {
        return ::GetEnvironmentVariableW(key.c_str(), buffer, size);
    }));
}

std::vector<std::string> environment_variables() {
    std::vector<std::string> variables;
    wchar_t* block = ::GetEnvironmentStringsW();
    for (const wchar_t* at = block; at != nullptr && *at != 0; at += std::wcslen(at) + 1)
        variables.push_back(windows::narrow(at));
    ::FreeEnvironmentStringsW(block);
    return variables;
}

Result<std::string> random_name(size_t bytes) {
    static auto* generate = SONDE_SYSTEM_FUNCTION(L"bcrypt.dll", BCryptGenRandom);
    Buffer buffer(bytes);
    if (generate == nullptr || generate(nullptr, buffer.data(), static_cast<ULONG>(bytes),
                                        BCRYPT_USE_SYSTEM_PREFERRED_RNG) < 0)
        return fail("cannot get random bytes");
    return to_hex(buffer);
}

std::string host_name() {
    std::array<wchar_t, 256> name{};
    auto size = static_cast<DWORD>(name.size());
    ::GetComputerNameExW(ComputerNameDnsHostname, name.data(), &size);
    return windows::narrow(name.data());
}

uint32_t cpu_count() { return std::max<DWORD>(::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1); }

}  // namespace sonde
