// Interposes the functions with which a root process becomes another user. The process then moves
// to that user's segment, where it cannot see the stacks of the processes that remain root's.
#include <sys/single_threaded.h>
#include <sys/syscall.h>

#include "lib/stub/admission.hpp"
#include "lib/stub/channel.hpp"
#include "lib/stub/next.hpp"

namespace sonde::stub {
namespace {

void move_to(const Invitation& invitation) noexcept {
    // A sample taken during the switch would mix the state of the two segments.
    SignalsBlocked blocked;
    if (!blocked) return;
    if (Shared* shared = map_segment(invitation)) {
        shared->set_parking(channel.pid, channel.shared->parks(channel.pid));
        unmap_segment(std::exchange(channel.shared, shared));
        channel.invitation = invitation;
        // Any record tells the recorder which segment the program uses now.
        send(UnsampledRecord{});
    }
}

/// `user` is the real user after `change`. Other threads could be writing to the old segment, so a
/// process that has any stays there.
template <class Change>
int change_user(uid_t user, Change change) noexcept {
    int result = change();
    if (result != 0 || !is_recording() || __libc_single_threaded == 0 || !is_own_process())
        return result;
    struct stat segment{};
    bool is_at_home =
        read_status(channel.invitation.path.data(), segment) && segment.st_uid == user;
    if (is_at_home || user == 0 || system_call(SYS_getuid) != user ||
        system_call(SYS_geteuid) != user)
        return result;
    if (auto invitation = invitation_for_own_user()) move_to(*invitation);
    return result;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

int setuid(uid_t user) noexcept {
    return change_user(user, [&] { return next().setuid(user); });
}

int setreuid(uid_t real, uid_t effective) noexcept {
    return change_user(real, [&] { return next().setreuid(real, effective); });
}

int setresuid(uid_t real, uid_t effective, uid_t saved) noexcept {
    return change_user(real, [&] { return next().setresuid(real, effective, saved); });
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace sonde::stub
