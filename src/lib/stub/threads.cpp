// Interposes the functions that start threads, or that change what a thread may do.
#include "lib/stub/threads.hpp"

#include <sys/single_threaded.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdarg>

#include "in_process/signals/guard.hpp"
#include "in_process/signals/signal.hpp"
#include "in_process/signals/signal_stack.hpp"
#include "in_process/signals/timers.hpp"
#include "lib/stub/libraries.hpp"
#include "lib/stub/next.hpp"
#include "lib/stub/sampling.hpp"
#include "lib/stub/stacks.hpp"
#include "unwind/arch.hpp"

namespace sonde::stub {
namespace {

/// The start routine and settings that a creator passes to a new thread.
struct Launch {
    std::atomic<bool> is_taken = false;
    void (*body)() = nullptr;
    void* argument = nullptr;
    size_t stack_size = 0;
    uint32_t creator = 0;
};
constinit std::array<Launch, 1024> launches;
/// One more than the key whose destructor reports a thread's end.
constinit std::atomic<pthread_key_t> end_key = 0;

void report_thread_end(void* /*unused*/) noexcept {
    report_missed_time();
    send(ThreadEndRecord{thread_cpu_time(), own_name()});
}

/// The key is created early, since libc allocates for all but the first 32 keys.
[[gnu::constructor(103)]] void create_end_key() {
    if (pthread_key_t key = 0; is_recording() && ::pthread_key_create(&key, report_thread_end) == 0)
        end_key = key + 1;
}

/// Null if the thread is to start without us.
Launch* prepare_launch(void (*body)(), void* argument, const pthread_attr_t* attributes) noexcept {
    if (!is_recording() || end_key == 0) return nullptr;
    auto* launch = std::ranges::find_if(
        launches, [](Launch& other) { return !other.is_taken && !other.is_taken.exchange(true); });
    if (launch == launches.end()) return nullptr;
    launch->body = body;
    launch->argument = argument;
    launch->creator = own_tid();
    // Zeroed attributes give the default stack size.
    pthread_attr_t plain{};
    ::pthread_attr_getstacksize(attributes != nullptr ? attributes : &plain, &launch->stack_size);
    return launch;
}

void finish_launch(Launch& launch, bool has_started) noexcept {
    if (!has_started) launch.is_taken = false;
    // glibc puts its own handler in place of ours when it starts the second thread.
    if (is_sampling()) in_process::install_handler();
}

/// glibc keeps a thread's descriptor and variables at the top of its stack.
StackBounds bounds_of_new_stack(Address frame, uint64_t size) noexcept {
    constexpr uint64_t kDescriptor = 8 * kKiB;
    // Space for the frames of libc and of any sanitizer above the thread's start routine.
    constexpr uint64_t kFirstFrames = kKiB;
    auto descriptor = static_cast<Address>(::pthread_self());
    uint64_t variables = unwind::kNativeCpu == journal::Cpu::kArm64 ? layout.thread_storage : 0;
    if (descriptor - frame > size) return {};
    return {descriptor + kDescriptor + variables - size,
            std::min(descriptor, frame + kFirstFrames)};
}

void announce_thread(uint32_t creator) noexcept {
    send(ThreadStartRecord{creator});
    // The destructor runs for any value but null.
    ::pthread_setspecific(end_key - 1, &end_key);
    if (is_sampling()) in_process::register_thread();
}

template <class Result>
Result begin_thread(void* taken) {
    Launch& launch = *static_cast<Launch*>(taken);
    auto* body = reinterpret_cast<Result (*)(void*)>(launch.body);
    void* argument = launch.argument;
    own_stack = bounds_of_new_stack(reinterpret_cast<Address>(__builtin_frame_address(0)),
                                    launch.stack_size);
    uint32_t creator = launch.creator;
    launch.is_taken = false;
    announce_thread(creator);
    return body(argument);
}

in_process::Arguments take_arguments(va_list list) noexcept {
    in_process::Arguments arguments{};
    for (long& argument : arguments) argument = va_arg(list, long);
    return arguments;
}

/// Before a system call of the program's, which may install a seccomp filter.
void prepare_for_call(long number, const in_process::Arguments& arguments) noexcept {
    if (channel.shared == nullptr) return;
    auto confinement = in_process::confinement_by(number, arguments);
    if (!confinement) return in_process::before_system_call(number, arguments);
    channel.invitation.filter_count++;
    if (confinement->forbidden != in_process::CallSet{} && is_own_process())
        send(UnsampledRecord{UnsampledRecord::kSandboxed});
    in_process::prepare_for(*confinement);
}

/// Unmaps the shared memory for the length of `call`, or for good if it cannot be mapped again.
/// There must be no other thread.
template <class Call>
int without_segment(Call call) noexcept {
    SignalsBlocked blocked;
    if (Shared* trial = map_segment(channel.invitation)) {
        unmap_segment(trial);
    } else {
        in_process::retire_timers();
        send(UnsampledRecord{UnsampledRecord::kSandboxed});
    }
    unmap_segment(std::exchange(channel.shared, nullptr));
    int result = call();
    channel.shared = map_segment(channel.invitation);
    return result;
}

}  // namespace

void join_recording() noexcept {
    if (is_recording() && end_key != 0) announce_thread(channel.pid);
}

}  // namespace sonde::stub

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
namespace sonde::stub {
extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) noexcept {
    Launch* launch = prepare_launch(reinterpret_cast<void (*)()>(body), argument, attributes);
    if (launch == nullptr) return next().pthread_create(thread, attributes, body, argument);
    int error = next().pthread_create(thread, attributes, begin_thread<void*>, launch);
    finish_launch(*launch, error == 0);
    return error;
}

int thrd_create(thrd_t* thread, thrd_start_t body, void* argument) {
    Launch* launch = prepare_launch(reinterpret_cast<void (*)()>(body), argument, nullptr);
    if (launch == nullptr) return next().thrd_create(thread, body, argument);
    int outcome = next().thrd_create(thread, begin_thread<int>, launch);
    finish_launch(*launch, outcome == thrd_success);
    return outcome;
}

int sigaltstack(const stack_t* wanted, stack_t* previous) noexcept {
    return is_sampling() ? in_process::host_sigaltstack(wanted, previous)
                         : next().sigaltstack(wanted, previous);
}

int sigaction(int signal, const struct sigaction* wanted, struct sigaction* previous) noexcept {
    return in_process::host_sigaction(signal, wanted, previous, next().sigaction);
}

SONDE_DEFINE_MASKED_WAITS

long syscall(long number, ...) noexcept {
    va_list list;
    va_start(list, number);
    auto arguments = take_arguments(list);
    va_end(list);
    prepare_for_call(number, arguments);
    auto [a, b, c, d, e, f] = arguments;
    return next().syscall(number, a, b, c, d, e, f);
}

int prctl(int option, ...) noexcept {
    va_list list;
    va_start(list, option);
    auto [a, b, c, d, e, f] = take_arguments(list);
    va_end(list);
    prepare_for_call(SYS_prctl, {option, a, b, c, d});
    return next().prctl(option, a, b, c, d);
}

/// mlockall fails if all mappings together exceed RLIMIT_MEMLOCK, so retry without the shared
/// memory.
int mlockall(int flags) noexcept {
    int saved = errno;
    if (next().mlockall(flags) == 0) return 0;
    if (errno != ENOMEM || !is_recording() || __libc_single_threaded == 0) return -1;
    errno = saved;
    int result = without_segment([&] { return next().mlockall(flags & ~MCL_FUTURE); });
    // This leaves the present mappings as they are.
    return result == 0 && (flags & MCL_FUTURE) != 0 ? next().mlockall(flags & ~MCL_CURRENT)
                                                    : result;
}

/// A program may put a guard page into its own stack, between fibers that it keeps there.
int mprotect(void* start, size_t size, int protection) noexcept {
    auto low = reinterpret_cast<Address>(start);
    if ((protection & PROT_READ) == 0 && low < own_stack.top && low + size > own_stack.low)
        own_stack.low = low + size + page_size();
    return next().mprotect(start, size, protection);
}
}
}  // namespace sonde::stub
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
