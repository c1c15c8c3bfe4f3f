#include "lib/stub/admission.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "lib/stub/channel.hpp"
#include "lib/stub/environment.hpp"
#include "lib/stub/libraries.hpp"
#include "lib/stub/life.hpp"

namespace sonde::stub {
namespace {

/// Small, since this may run on the stack of a signal handler. Longer paths get no stub.
using PathBuffer = std::array<char, 512>;

/// Checks as the real user and, unless that is root, without capabilities, which the exec will
/// drop.
bool can_access(const char* path, int mode) noexcept {
    return system_call(SYS_faccessat, AT_FDCWD, path, mode) == 0;
}

/// Where execvp will find `name`. Null if nowhere.
const char* search_path(const char* name, PathBuffer& buffer) noexcept {
    const char* entry = find_variable(environ, "PATH=");
    std::string_view folders = entry != nullptr ? after(entry, 5) : "/bin:/usr/bin";
    for (bool is_last = false; !is_last;) {
        std::string_view folder{folders.data(), std::min(folders.find(':'), folders.size())};
        is_last = folder.size() == folders.size();
        folders = after(folders, folder.size() + 1);
        Text path(buffer);
        if (!path.add(folder).add(folder.empty() ? "" : "/").add(name).is_whole()) return nullptr;
        struct stat status{};
        if (can_access(path.c_str(), X_OK) && read_status(path.c_str(), status) &&
            S_ISREG(status.st_mode))
            return path.c_str();
    }
    return nullptr;
}

/// Another loader, such as musl's or an older glibc's, may fail on the stub.
bool has_our_loader(const OpenFile& file, const ElfW(Ehdr) & header, PathBuffer& buffer) noexcept {
    if (header.e_ident[EI_CLASS] != ELFCLASS64) return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        ElfW(Phdr) segment{};
        file.read_at(header.e_phoff + i * sizeof segment, &segment, sizeof segment);
        if (segment.p_type != PT_INTERP) continue;
        buffer[file.read_at(segment.p_offset, buffer.data(), buffer.size() - 1)] = '\0';
        const Settings& settings = channel.shared->settings;
        struct stat loader{};
        return read_status(buffer.data(), loader) && loader.st_dev == settings.loader_device &&
               loader.st_ino == settings.loader_inode;
    }
    return false;
}

/// Follows scripts to their interpreter. `target.path` may lie in `buffer`.
bool would_load_stub(Target target, PathBuffer& buffer) noexcept {
    constexpr int kMostScripts = 4;
    for (int scripts = 0; scripts <= kMostScripts; scripts++) {
        struct stat status{};
        if (system_call(SYS_newfstatat, target.folder, target.path, &status, 0) != 0 ||
            !S_ISREG(status.st_mode))
            return false;
        // The loader ignores LD_PRELOAD for these.
        bool gains_privileges =
            (status.st_mode & (S_ISUID | S_ISGID)) != 0 ||
            system_call(SYS_getxattr, target.path, "security.capability", nullptr, 0) > 0;
        OpenFile file(target.folder, target.path, O_RDONLY | O_NONBLOCK);
        if (!file) return false;
        std::string_view head(buffer.data(), file.read_at(0, buffer.data(), buffer.size() - 1));
        if (ElfW(Ehdr) header{}; head.starts_with(ELFMAG) && head.size() >= sizeof header) {
            std::memcpy(&header, head.data(), sizeof header);
            return !gains_privileges && has_our_loader(file, header, buffer);
        }
        if (!head.starts_with("#!")) return false;
        head = after(head, head.find_first_not_of(" \t", 2));
        buffer[head.data() - buffer.data() + std::min(head.find_first_of(" \t\n"), head.size())] =
            '\0';
        target = {head.data()};
    }
    return false;
}

bool can_pass_stub_on(char* const* variables) noexcept {
    long user = system_call(SYS_getuid);
    long group = system_call(SYS_getgid);
    uint64_t address_space = in_process::soft_limit(RLIMIT_AS).value_or(RLIM_INFINITY);
    return address_space >= kLeastAddressSpace && user >= 0 && user == system_call(SYS_geteuid) &&
           group >= 0 && group == system_call(SYS_getegid) && may_call(SYS_mmap) &&
           may_call(SYS_read) &&
           // These variables mark the command of an inner recorder, or of ldd.
           find_variable(variables, kInvitationVariable) == nullptr &&
           find_variable(variables, "LD_TRACE_LOADED_OBJECTS=") == nullptr &&
           can_access(layout.stub, R_OK) && !is_traced();
}

/// Reads the token of the segment at `invitation.path` into `invitation`. False unless `user` owns
/// a segment there.
bool read_token(Invitation& invitation, uint32_t user) noexcept {
    struct stat status{};
    if (!read_status(invitation.path.data(), status) || !S_ISREG(status.st_mode) ||
        status.st_uid != user)
        return false;
    OpenFile file(AT_FDCWD, invitation.path.data(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    invitation.token = 0;
    return file && file.read_at(0, &invitation.token, sizeof invitation.token) != 0 &&
           invitation.token != 0;
}

Invitation present_invitation() noexcept {
    Invitation invitation = channel.invitation;
    invitation.forbidden = in_process::forbidden_calls();
    return invitation;
}

}  // namespace

std::optional<Invitation> invitation_for_own_user() noexcept {
    auto user = static_cast<uint32_t>(system_call(SYS_getuid));
    constexpr Nanoseconds kPatience = 200 * kMillisecond;
    const auto& prefix = channel.shared->settings.guest_prefix;
    Invitation invitation = present_invitation();
    Text(invitation.path)
        .add({prefix.data(), ::strnlen(prefix.data(), prefix.size())})
        .add_number(user);
    if (read_token(invitation, user)) return invitation;
    WantsSegmentRecord request{user};
    // Wait for two drains, since a drain that is already in progress may miss the request.
    bool is_answered = can_access("/dev/shm", X_OK) && send(request) && await_recorder(kPatience) &&
                       await_recorder(kPatience);
    return is_answered && read_token(invitation, user) ? std::optional(invitation) : std::nullopt;
}

Admission admit(Target target, char* const* variables) noexcept {
    if (!is_recording() || target.path == nullptr) return {};
    PathBuffer buffer;
    if (target.path[0] == '\0' && target.folder >= 0) {
        target = {Text(buffer).add("/proc/self/fd/").add_number(target.folder).c_str()};
    } else if (target.is_searched && std::string_view(target.path).find('/') == SIZE_MAX) {
        target.path = search_path(target.path, buffer);
        if (target.path == nullptr) return {};
    } else if (system_call(SYS_faccessat, target.folder, target.path, F_OK) == -ENOENT) {
        return {.may_exist = false};
    }
    if (!would_load_stub(target, buffer) || !can_pass_stub_on(variables)) return {};
    if (can_access(channel.invitation.path.data(), R_OK | W_OK))
        return {.invitation = present_invitation()};
    return {.invitation = invitation_for_own_user()};
}

}  // namespace sonde::stub
