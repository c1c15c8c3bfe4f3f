#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "in_process/walking/memory.hpp"
#include "lib/core/control.hpp"
#include "lib/core/environment.hpp"
#include "lib/interposers/confinement.hpp"
#include "lib/interposers/loaded_module.hpp"

namespace sonde::interposers {
namespace {

using in_process::Confinement;

/// The system calls that the host's threads make to have the profile written at their exit, and to
/// sample the heap.
constexpr std::array kToReachWorker{SYS_getpid, SYS_gettid, SYS_futex, SYS_clock_gettime,
                                    SYS_exit_group};
constexpr std::array kToSampleHeap{SYS_rt_sigprocmask, SYS_mmap, SYS_munmap};

/// Whether the library's threads can stay, and the host's can still work with them.
bool can_go_on_under(const Confinement& confinement) {
    auto is_forbidden = [&](long number) { return confinement.forbidden.contains(number); };
    if (confinement.is_for_all_threads)
        return confinement.forbidden == in_process::CallSet{} &&
               in_process::forbidden_calls() == in_process::CallSet{};
    return std::ranges::none_of(kToReachWorker, is_forbidden) &&
           (!lib::samples_heap() || std::ranges::none_of(kToSampleHeap, is_forbidden));
}

void warn_pusher(const Confinement& confinement, bool binds_pusher) {
    int saved = errno;
    auto* before_filter = reinterpret_cast<void (*)(const uint64_t*, int)>(
        LoadedModule::first_export("sonde_push_before_filter"));
    if (before_filter != nullptr)
        before_filter(confinement.forbidden.words.data(), binds_pusher ? 1 : 0);
    errno = saved;
}

/// A new program inherits the filter, and could not find out safely what that forbids.
void keep_out_of_new_programs() {
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    ::unsetenv("SONDE_OUTPUT");
}

}  // namespace

long confine(const Confinement& confinement, const std::function<long()>& call) {
    bool can_go_on = can_go_on_under(confinement);
    // The pusher goes first, since it may want a last profile.
    if (lib::is_running()) warn_pusher(confinement, !can_go_on);
    std::optional<lib::WorkerPause> worker_pause;
    if (!can_go_on) worker_pause.emplace("installed a seccomp filter");
    in_process::prepare_for(confinement);
    in_process::trust_known_filters();
    if (!in_process::may_probe() && lib::is_started_by_environment()) keep_out_of_new_programs();
    return call();
}

}  // namespace sonde::interposers
