#pragma once

#include <windows.h>

#include <memory>

#include "os/files/file.hpp"

/// What all code for Windows shares.
namespace sonde::windows {

// Windows promises that a handle fits in 32 bits.
// None is null, since Windows would take -1 for this process.
inline HANDLE native(int descriptor) {
    return descriptor >= 0 ? LongToHandle(descriptor) : nullptr;
}
inline HANDLE native(const Handle& handle) { return native(handle.get()); }
/// Empty for either of the values that mean failure.
inline Handle own(HANDLE handle) { return Handle(handle != nullptr ? HandleToLong(handle) : -1); }

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
// NOLINTNEXTLINE(performance-no-int-to-ptr): addresses are numbers everywhere else.
inline void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }
/// Where a loaded module lies. Empty for null.
struct Extent {
    Address start = 0;
    uint64_t size = 0;

    static Extent of(HMODULE module) noexcept;
    bool contains(Address address) const noexcept { return address - start < size; }
};
const IMAGE_NT_HEADERS& headers_of(HMODULE module) noexcept;

/// "WHAT: Windows' words for `code`". The error's own code is the nearest errno, or 0.
Error error(std::string_view what, DWORD code);
/// The same for GetLastError, with the message "cannot VERB OBJECT".
Error failed(std::string_view verb, std::string_view object);

std::wstring wide(std::string_view text);
std::string narrow(std::wstring_view text);

/// Calls `fill(buffer, size)`, which returns the text's length if it fits, else at least `size`.
/// Empty if that fails.
template <class Fill>
std::wstring text_from(Fill fill) {
    for (std::wstring text(MAX_PATH, 0);;) {
        DWORD size = fill(text.data(), static_cast<DWORD>(text.size()));
        if (size < text.size()) return text.substr(0, size);
        text.resize(size_t{2} * size);
    }
}

/// An open file then hinders nobody.
constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
/// If a path leads to a pipe, its server cannot act as us.
constexpr DWORD kAnonymously = SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS;

/// A path in the form that may be longer than MAX_PATH.
std::wstring long_path(const std::string& path);
/// With its drive letter or its server, from that form or from one of the kernel's.
std::string plain_path(std::string_view path);
/// Of a loaded DLL, or of the program.
std::string path_of(HMODULE module);
std::string temporary_folder();

/// Null if it is missing. The library is loaded only from System32, and stays.
void* find_in_system(const wchar_t* library, const char* name);
template <class Function>
Function* system_function(const wchar_t* library, const char* name) {
    return reinterpret_cast<Function*>(find_in_system(library, name));
}
/// For a function that the SDK declares, but that is not linked.
#define SONDE_SYSTEM_FUNCTION(library, name) \
    ::sonde::windows::system_function<decltype(::name)>(library, #name)

inline bool has_ended(HANDLE handle) { return ::WaitForSingleObject(handle, 0) == WAIT_OBJECT_0; }
/// Rounded up.
DWORD milliseconds(Nanoseconds duration);
Nanoseconds duration_of(FILETIME time);
Nanoseconds since_1970(FILETIME time);

/// Sleeps more exactly than the system's tick, without changing that.
class Timer {
public:
    Timer();
    /// Returns early once `wake`, which may be null, is signalled.
    void wait(HANDLE wake, Nanoseconds timeout) const;

private:
    Handle handle_;
};

/// Who may use a new object.
class Permission {
public:
    enum class For : uint8_t { kUser, kLogon, kAdministrators };
    static Result<Permission> create(For whom);
    SECURITY_ATTRIBUTES* attributes() { return &attributes_; }

private:
    std::shared_ptr<void> descriptor_;
    SECURITY_ATTRIBUTES attributes_{sizeof attributes_};
};

/// False if this process's token lacks it.
bool enable_privilege(const wchar_t* name);
bool is_elevated();
/// This process's token without what elevation has added. Empty if that has added nothing.
Result<Handle> unelevated_token();

}  // namespace sonde::windows
