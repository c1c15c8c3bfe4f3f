#include <sys/resource.h>

#include "in_process/signals/signal_stack.hpp"
#include "in_process/state/own_threads.hpp"
#include "in_process/walking/memory.hpp"
#include "lib/core/host/host.hpp"
#include "lib/core/host/memory_size_linux.hpp"
#include "lib/core/host/sandbox.hpp"

namespace sonde::lib::sandbox {
namespace {

/// The system calls that were forbidden when the library's threads were started.
constinit in_process::CallSet forbidden_to_own_threads;

}  // namespace

void learn() noexcept {
    // After a handler has run on another stack, Valgrind can miss the next move of the stack
    // pointer, and then reports the host's own frames as invalid.
    if (host::runs_under_valgrind()) in_process::forgo_signal_stacks();
    if (in_process::learn_inherited_filter() && host::is_interposed)
        in_process::trust_known_filters();
}

Result<> check_address_space() {
    // The library takes some 20 MiB.
    constexpr uint64_t kLeastHeadroom = 128 * kMiB;
    struct Limit {
        int resource;
        const char* option;
        const char* field;
    };
    for (auto [resource, option, field] :
         {Limit{RLIMIT_AS, "-v", "VmSize"}, Limit{RLIMIT_DATA, "-d", "VmData"}}) {
        uint64_t limit = in_process::soft_limit(resource).value_or(RLIM_INFINITY);
        if (limit != RLIM_INFINITY && limit < memory_size(field) + kLeastHeadroom)
            return fail("ulimit {} leaves the program under {}, which it may need for itself",
                        option, size_text(kLeastHeadroom));
    }
    return {};
}

Result<> admit_own_threads() {
    if (auto number = in_process::forbidden_thread_call())
        return fail("a seccomp filter forbids system call {}, which the profiler needs", *number);
    forbidden_to_own_threads = in_process::forbidden_calls();
    return {};
}

void enter_own_thread() noexcept { in_process::forbid_only(forbidden_to_own_threads); }

}  // namespace sonde::lib::sandbox
