#include "os/windows.hpp"

// It needs windows.h first.
#include <sddl.h>

namespace sonde::windows {
namespace {

Handle own_token(DWORD access) {
    HANDLE token = nullptr;
    ::OpenProcessToken(::GetCurrentProcess(), access, &token);
    return own(token);
}

/// In words, so that it is aligned. Empty on a failure.
std::vector<uint64_t> token_facts(TOKEN_INFORMATION_CLASS kind) {
    Handle token = own_token(TOKEN_QUERY);
    DWORD size = 0;
    ::GetTokenInformation(native(token), kind, nullptr, 0, &size);
    std::vector<uint64_t> buffer(size / sizeof(uint64_t) + 1);
    if (::GetTokenInformation(native(token), kind, buffer.data(), size, &size) == 0) buffer.clear();
    return buffer;
}

Result<std::string> text_of(PSID sid) {
    char* text = nullptr;
    if (::ConvertSidToStringSidA(sid, &text) == 0) return failed("read", "this user's id");
    return std::string(std::unique_ptr<char, decltype(&::LocalFree)>(text, ::LocalFree).get());
}

Result<std::string> own_user() {
    auto facts = token_facts(TokenUser);
    if (facts.empty()) return failed("read", "this user's id");
    return text_of(reinterpret_cast<TOKEN_USER*>(facts.data())->User.Sid);
}

Result<std::string> own_logon() {
    auto facts = token_facts(TokenGroups);
    if (facts.empty()) return failed("read", "this user's groups");
    auto* groups = reinterpret_cast<TOKEN_GROUPS*>(facts.data());
    for (const SID_AND_ATTRIBUTES& group : std::span(&groups->Groups[0], groups->GroupCount)) {
        if ((group.Attributes & SE_GROUP_LOGON_ID) == SE_GROUP_LOGON_ID) return text_of(group.Sid);
    }
    // The system's own account has none.
    return own_user();
}

}  // namespace

Result<Permission> Permission::create(For whom) {
    SONDE_ASSIGN(std::string holder, whom == For::kUser    ? own_user()
                                     : whom == For::kLogon ? own_logon()
                                                           : std::string("BA"));
    // Nothing is inherited from above, and a folder's files inherit this.
    std::string rules =
        format("D:P(A;OICI;GA;;;{}){}", holder, whom != For::kLogon ? "(A;OICI;GA;;;SY)" : "");
    Permission permission;
    void*& descriptor = permission.attributes_.lpSecurityDescriptor;
    if (::ConvertStringSecurityDescriptorToSecurityDescriptorA(rules.c_str(), SDDL_REVISION_1,
                                                               &descriptor, nullptr) == 0)
        return failed("make", "an access list");
    permission.descriptor_.reset(descriptor, ::LocalFree);
    return permission;
}

bool enable_privilege(const wchar_t* name) {
    Handle token = own_token(TOKEN_ADJUST_PRIVILEGES);
    TOKEN_PRIVILEGES wanted{1, {{{}, SE_PRIVILEGE_ENABLED}}};
    return ::LookupPrivilegeValueW(nullptr, name, &wanted.Privileges[0].Luid) != 0 &&
           ::AdjustTokenPrivileges(native(token), FALSE, &wanted, 0, nullptr, nullptr) != 0 &&
           ::GetLastError() != ERROR_NOT_ALL_ASSIGNED;
}

Result<Handle> unelevated_token() {
    if (auto kind = token_facts(TokenElevationType);
        kind.empty() || kind[0] != TokenElevationTypeFull)
        return Handle();
    auto well_known = [](WELL_KNOWN_SID_TYPE kind,
                         std::array<uint64_t, SECURITY_MAX_SID_SIZE / 8 + 1>& buffer) {
        DWORD size = sizeof buffer;
        ::CreateWellKnownSid(kind, nullptr, buffer.data(), &size);
        return static_cast<PSID>(buffer.data());
    };
    std::array<std::array<uint64_t, SECURITY_MAX_SID_SIZE / 8 + 1>, 2> sids{};
    SID_AND_ATTRIBUTES administrators{well_known(WinBuiltinAdministratorsSid, sids[0]), 0};
    TOKEN_MANDATORY_LABEL medium{{well_known(WinMediumLabelSid, sids[1]), SE_GROUP_INTEGRITY}};
    // What an elevated process creates belongs to the administrators, so that this one could not
    // even open itself.
    SONDE_ASSIGN(Permission permission, Permission::create(Permission::For::kUser));
    auto user = token_facts(TokenUser);
    TOKEN_OWNER owner{reinterpret_cast<TOKEN_USER*>(user.data())->User.Sid};
    TOKEN_DEFAULT_DACL access{};
    BOOL unused = FALSE;
    ::GetSecurityDescriptorDacl(permission.attributes()->lpSecurityDescriptor, &unused,
                                &access.DefaultDacl, &unused);
    HANDLE made = nullptr;
    ::CreateRestrictedToken(native(own_token(TOKEN_DUPLICATE | TOKEN_QUERY | TOKEN_ASSIGN_PRIMARY |
                                             TOKEN_ADJUST_DEFAULT)),
                            LUA_TOKEN, 1, &administrators, 0, nullptr, 0, nullptr, &made);
    Handle token = own(made);
    if (!token || ::SetTokenInformation(made, TokenDefaultDacl, &access, sizeof access) == 0 ||
        ::SetTokenInformation(made, TokenIntegrityLevel, &medium,
                              sizeof medium + ::GetLengthSid(medium.Label.Sid)) == 0)
        return failed("give up", "elevation for the command");
    ::SetTokenInformation(made, TokenOwner, &owner, sizeof owner);
    return token;
}

bool is_elevated() {
    auto facts = token_facts(TokenElevation);
    return !facts.empty() && facts[0] != 0;
}

}  // namespace sonde::windows
