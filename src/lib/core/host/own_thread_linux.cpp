#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "in_process/signals/system_call.hpp"
#include "in_process/state/thread_local.hpp"
#include "lib/core/host/capabilities_linux.hpp"
#include "lib/core/host/leak_checker.hpp"
#include "lib/core/host/own_thread.hpp"
#include "lib/core/host/thread_creation.hpp"
#include "os/files/file.hpp"

namespace sonde::lib {
namespace {

using in_process::system_call;

/// The capabilities that the host may still have.
constinit std::atomic<uint64_t> host_capabilities = UINT64_MAX;
SONDE_THREAD_LOCAL uint64_t followed_capabilities = UINT64_MAX;

/// LeakSanitizer warns in a forked child about each thread of the parent that it knew. Asking for a
/// version finds libc's own functions.
[[gnu::constructor(101)]] void bypass_leak_checker() {
    if (!has_leak_checker()) return;
    void* create = ::dlvsym(RTLD_DEFAULT, "pthread_create", "GLIBC_2.34");
    void* join = ::dlvsym(RTLD_DEFAULT, "pthread_join", "GLIBC_2.34");
    if (create == nullptr || join == nullptr) return;
    create_thread = reinterpret_cast<decltype(create_thread)>(create);
    join_thread = reinterpret_cast<decltype(join_thread)>(join);
}

}  // namespace

constinit std::atomic<long> own_secure_bits = -1;

void name_own_thread(const char* name) noexcept { system_call(SYS_prctl, PR_SET_NAME, name); }

void note_own_rights() noexcept {
    host_capabilities = UINT64_MAX;
    own_secure_bits = system_call(SYS_prctl, PR_GET_SECUREBITS);
}

bool has_host_exited() {
    auto status = read_system_file("/proc/self/stat");
    if (!status || !std::string_view(*status).substr(status->rfind(')') + 1).starts_with(" Z"))
        return false;
    auto threads_left = list_folder("/proc/self/task");
    size_t ours = 0;
    for (const auto& tid : in_process::library_threads)
        ours += tid != 0 && in_process::thread_exists(tid) ? 1 : 0;
    return threads_left && threads_left->size() <= ours + 1;
}

void end_as_host_did() {
    // The field with the exit status, as waitpid gives it. The fields are counted from the state
    // on.
    constexpr int kStatusField = 50;
    auto text = read_system_file("/proc/self/stat");
    std::string_view rest = text ? std::string_view(*text).substr(text->rfind(')') + 1) : "";
    std::string_view word = take_word(rest);
    if (word != "Z") return;
    for (int field = 1; field < kStatusField; field++) word = take_word(rest);
    auto status = static_cast<int>(parse_number(trimmed(word)).value_or(0));
    if (status == 0) return;
    if (WIFSIGNALED(status)) {
        std::ignore = ::signal(WTERMSIG(status), SIG_DFL);
        uint64_t mask = uint64_t{1} << (WTERMSIG(status) - 1);
        system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &mask, nullptr, sizeof mask);
        system_call(SYS_tgkill, in_process::own_pid(), in_process::own_tid(), WTERMSIG(status));
    }
    system_call(SYS_exit_group, WEXITSTATUS(status));
}

void follow_host_rights() {
    uint64_t own = Capabilities::of(0).permitted;
    auto permitted = [](uint32_t tid) { return Capabilities::of(tid).permitted; };
    if (own == 0) return;
    uint64_t kept = permitted(in_process::main_tid());
    if ((own & ~kept) == 0) return;
    for (uint32_t tid : in_process::host_threads()) kept |= permitted(tid);
    if ((own & ~kept) == 0) return;
    host_capabilities = kept;
    give_up_rights();
    wake_own_threads();
}

void give_up_rights() noexcept {
    uint64_t kept = host_capabilities;
    if (std::exchange(followed_capabilities, kept) == kept) return;
    Capabilities own = Capabilities::of(0);
    own.effective &= kept;
    own.permitted &= kept;
    own.apply();
}

}  // namespace sonde::lib
