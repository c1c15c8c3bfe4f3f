#include <algorithm>

#include "base/byte_writer.hpp"
#include "engines/etw/providers.hpp"
#include "os/windows.hpp"

// It needs windows.h first.
#include <bcrypt.h>

namespace sonde::engines::etw {
namespace {

using namespace windows;
using Id = decltype(Provider::id);

std::optional<Id> parse_guid(std::string_view text) {
    if (text.starts_with('{') && text.ends_with('}')) text = text.substr(1, text.size() - 2);
    Buffer bytes;
    for (size_t size : {4, 2, 2, 2, 6}) {
        Buffer field = from_hex(take_until(text, '-'));
        if (field.size() != size) return std::nullopt;
        // Its first three fields are little-endian.
        if (bytes.size() < 8) std::ranges::reverse(field);
        append(bytes, field);
    }
    Id id{};
    std::ranges::copy(bytes, id.begin());
    return text.empty() ? std::optional(id) : std::nullopt;
}

/// Each has a key that is named by its GUID.
std::optional<Id> find_installed(std::string_view name) {
    HKEY opened = nullptr;
    if (::RegOpenKeyExW(HKEY_LOCAL_MACHINE,
                        LR"(SOFTWARE\Microsoft\Windows\CurrentVersion\WINEVT\Publishers)", 0,
                        KEY_READ, &opened) != ERROR_SUCCESS)
        return std::nullopt;
    std::unique_ptr<std::remove_pointer_t<HKEY>, decltype(&::RegCloseKey)> all(opened,
                                                                               ::RegCloseKey);
    std::array<wchar_t, MAX_PATH> key{};
    for (DWORD i = 0; ::RegEnumKeyW(all.get(), i, key.data(), MAX_PATH) == ERROR_SUCCESS; i++) {
        std::array<wchar_t, MAX_PATH> known{};
        DWORD size = sizeof known;
        if (::RegGetValueW(all.get(), key.data(), nullptr, RRF_RT_REG_SZ, nullptr, known.data(),
                           &size) == ERROR_SUCCESS &&
            to_upper(narrow(known.data())) == to_upper(name))
            return parse_guid(narrow(key.data()));
    }
    return std::nullopt;
}

/// The SHA-1 of a fixed prefix and the name, in capitals and big-endian UTF-16.
Result<Id> hash_name(std::string_view name) {
    std::wstring units = wide(name);
    auto count = static_cast<int>(units.size());
    ::LCMapStringEx(LOCALE_NAME_INVARIANT, LCMAP_UPPERCASE, units.data(), count, units.data(),
                    count, nullptr, nullptr, 0);
    Buffer text = from_hex("482c2db2c39047c887f81a15bfc130fb");
    for (wchar_t unit : units) text.insert(text.end(), {HIBYTE(unit), LOBYTE(unit)});
    auto* open = SONDE_SYSTEM_FUNCTION(L"bcrypt.dll", BCryptOpenAlgorithmProvider);
    auto* hash = SONDE_SYSTEM_FUNCTION(L"bcrypt.dll", BCryptHash);
    static BCRYPT_ALG_HANDLE algorithm = nullptr;
    std::array<uint8_t, 20> digest{};
    if (hash == nullptr ||
        (algorithm == nullptr && open(&algorithm, BCRYPT_SHA1_ALGORITHM, nullptr, 0) < 0) ||
        hash(algorithm, nullptr, 0, text.data(), static_cast<ULONG>(text.size()), digest.data(),
             digest.size()) < 0)
        return fail("this system cannot work out the GUID of {}. Give the GUID", name);
    Id id{};
    std::copy_n(digest.begin(), id.size(), id.begin());
    id[7] = static_cast<uint8_t>((id[7] & 0x0f) | 0x50);
    return id;
}

}  // namespace

Result<Provider> parse_provider(std::string_view text, Feedback& feedback) {
    constexpr uint64_t kVerbose = 5;
    std::string_view rest = text;
    std::string_view name = take_until(rest, ':');
    auto number = [](std::string_view digits, uint64_t usual) {
        bool is_hex = to_upper(digits).starts_with("0X");
        return digits.empty() ? usual
                              : parse_number(digits.substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
    };
    auto keywords = number(take_until(rest, ':'), UINT64_MAX);
    auto level = number(rest, kVerbose);
    bool is_hashed = name.starts_with('*');
    name.remove_prefix(is_hashed ? 1 : 0);
    auto id = is_hashed ? std::nullopt : parse_guid(name);
    bool seems_guid = name.starts_with('{') || (std::ranges::count(name, '-') == 4 &&
                                                from_hex(name.substr(0, 8)).size() == 4);
    if (name.empty() || !keywords || !level || *level > UINT8_MAX || (seems_guid && !id))
        return fail(
            "--provider takes a name or a GUID, then :KEYWORDS and :LEVEL as numbers if you "
            "like, not \"{}\"",
            text);
    if (!id && !is_hashed) id = find_installed(name);
    if (!id) {
        if (!is_hashed)
            feedback.note(
                format("no provider {} is installed, so it is taken to be an EventSource or to use "
                       "TraceLogging",
                       name));
        SONDE_ASSIGN(id, hash_name(name));
    }
    return Provider{*id, *keywords, *level};
}

}  // namespace sonde::engines::etw
