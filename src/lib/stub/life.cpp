#include "lib/stub/life.hpp"

#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "in_process/signals/timers.hpp"
#include "lib/stub/environment.hpp"
#include "lib/stub/heap/heap.hpp"
#include "lib/stub/libraries.hpp"
#include "lib/stub/next.hpp"
#include "lib/stub/proc_environment.hpp"
#include "lib/stub/sampling.hpp"
#include "lib/stub/stacks.hpp"

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" void* __libc_stack_end;
extern "C" [[gnu::weak]] void __asan_init();
extern "C" [[gnu::weak]] void io_uring_queue_exit();
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

namespace sonde::stub {
namespace {

/// The flags of the StartRecord. A forked child inherits them.
constinit uint32_t start_flags = 0;
SONDE_THREAD_LOCAL uint64_t pending_fork = 0;
SONDE_THREAD_LOCAL bool forks_parking = false;

bool is_other_tracer(uint64_t tracer) noexcept {
    return tracer != 0 && tracer != channel.shared->settings.recorder_pid;
}

const char* program_as_run() noexcept {
    return reinterpret_cast<const char*>(::getauxval(AT_EXECFN));  // NOLINT(*-no-int-to-ptr)
}

StackBounds main_stack() noexcept {
    // The kernel maps nothing else within 128 MiB of the top.
    constexpr uint64_t kLargest = 64 * kMiB;
    uint64_t size = std::clamp<uint64_t>(in_process::soft_limit(RLIMIT_STACK).value_or(0),
                                         128 * kKiB, kLargest);
    // The AT_EXECFN string lies in the topmost pages of the stack.
    return {reinterpret_cast<Address>(program_as_run()) + 3 * page_size() - size,
            reinterpret_cast<Address>(__libc_stack_end) + sizeof(Address)};
}

/// Reports a new program, or a forked child, and starts its timers.
void announce(uint64_t fork, bool is_parking) noexcept {
    channel.pid = own_tid();
    channel.program = draw_id();
    // getppid returns 0 in the first process of a pid namespace.
    if (system_call(SYS_getppid) == 0) channel.invitation.is_nested = 1;
    if (!channel.invitation.is_nested) channel.shared->set_parking(channel.pid, is_parking);
    StartRecord start{.pid = channel.pid,
                      .flags = start_flags | (channel.invitation.is_nested ? start.kNested : 0U),
                      .fork = fork};
    if (fork == 0) {
        start.process_cpu = process_cpu_time();
        start.thread_cpu = thread_cpu_time();
        start.name = own_name();
    }
    if (std::string_view path = program_as_run(); fork == 0 && start.name[0] == '\0') {
        path = after(path, path.rfind('/') + 1);
        Text(start.name).add({path.data(), std::min(path.size(), start.name.size() - 1)});
    }
    send(start);
    if (fork == 0) report_libraries();
    // A debugger stops at each signal, and strace prints them.
    if ((start_flags & start.kTraced) == 0 && !start_sampling())
        send(UnsampledRecord{UnsampledRecord::kSandboxed});
}

void before_fork() noexcept {
    if (!is_recording()) return;
    pending_fork = draw_id();
    forks_parking = channel.shared->parks(channel.pid);
    send(WillForkRecord{pending_fork});
}

void in_forked_child() noexcept {
    reset_sampling_after_fork();
    if (is_recording()) announce(pending_fork, forks_parking);
    reset_heap_after_fork();
}

/// AddressSanitizer refuses to run unless the first library has its name, in case another library
/// overrides its malloc. An option turns that check off, but the program's own options would
/// replace ours. So give the stub a name that passes the check.
void satisfy_asan_link_order() noexcept {
    for (link_map* library = _r_debug.r_map; library != nullptr; library = library->l_next) {
        if (library->l_name == layout.stub)
            library->l_name = const_cast<char*>("libsonde-stub, in front of libasan.so");
    }
}

/// The stub is initialized before all other libraries, so that none sees its variables. That is
/// even before libc has set `environ`.
[[gnu::constructor(102)]] void begin(int /*count*/, char** /*arguments*/, char** variables) {
    int saved = errno;
    next();
    find_libc();
    examine_layout();
    if (__asan_init != nullptr) satisfy_asan_link_order();
    Invitation& invitation = channel.invitation;
    std::string_view strings = own_strings(variables);
    if (::getauxval(AT_SECURE) == 0 && take_invitation(variables, invitation) &&
        layout.links_libc) {
        in_process::forbid(invitation.forbidden);
        OwnStatus status = read_own_status();
        // A filter that no stub has seen may forbid anything.
        if (status.filter_count <= invitation.filter_count)
            channel.shared = map_segment(invitation);
        if (is_recording()) {
            if (status.filter_count == 0 && !strings.empty()) hide_from_proc(strings);
            start_flags =
                examine_allocator() | (is_other_tracer(status.tracer) ? StartRecord::kTraced : 0U);
            own_stack = main_stack();
            if (io_uring_queue_exit != nullptr) in_process::avoid_kernel_time();
            announce(0, false);
            ::pthread_atfork(before_fork, nullptr, in_forked_child);
            start_heap();
        }
    }
    errno = saved;
}

[[gnu::destructor]] void end() { report_leaving(LeaveRecord::kExit); }

void mark(std::string_view name, std::string_view text, Nanoseconds start, Nanoseconds end) {
    if (assists_perf()) return;
    MarkerRecord marker{start, end, static_cast<uint32_t>(name.size()),
                        static_cast<uint32_t>(text.size())};
    send_with_labels(marker.kKind, &marker, sizeof marker, {name, text});
}

}  // namespace

void report_leaving(LeaveRecord::Way way) noexcept {
    if (!is_recording() || !is_own_process()) return;
    if (way != LeaveRecord::kExit) note_change_of_code();
    uint64_t unreported = flush_heap();
    report_missed_time();
    bool samples_heap = channel.shared->settings.heap_interval != 0;
    send(LeaveRecord{way, process_cpu_time(), samples_heap ? read_own_status().private_memory : 0,
                     unreported, own_name()});
    // perf's own record of the exit or exec wakes the recorder.
    if (!assists_perf()) wake_recorder();
}

bool is_traced() noexcept { return is_other_tracer(read_own_status().tracer); }

}  // namespace sonde::stub

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {

const sonde::in_process::StubLink sonde_stub_link{
    [](sonde::stub::LabelReader reader) { sonde::stub::label_reader = reader; }, sonde::stub::mark,
    [](bool is_paused) {
        sonde::stub::pause_heap(is_paused);
        return sonde::stub::set_paused(is_paused);
    },
    &sonde::stub::kPools};

void _exit(int status) {
    sonde::stub::report_leaving(sonde::stub::LeaveRecord::kExit);
    sonde::stub::next()._exit(status);
    __builtin_unreachable();
}

void _Exit(int status) noexcept { _exit(status); }
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
