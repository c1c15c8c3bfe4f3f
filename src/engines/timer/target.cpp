#include "engines/timer/target.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace sonde::engines::timer {
namespace {

/// Our own process and its ancestors, including pid 1 of the namespace.
std::vector<uint32_t> own_ancestry() {
    std::vector<uint32_t> pids{1};
    for (auto pid = static_cast<uint32_t>(::getpid()); pid > 1;) {
        pids.push_back(pid);
        pid = ThreadState::of(pid).value_or(ThreadState{}).parent;
    }
    return pids;
}

/// A read of any other kind of file may have a time-out, or have read a part already.
bool reads_pipe_or_event(ThreadId id, const Position& wait) {
    constexpr uint8_t kFirstArgument = unwind::kNativeCpu == journal::Cpu::kArm64 ? 0 : 5;
    auto descriptor = static_cast<int>(wait.registers.get(kFirstArgument).value_or(UINT64_MAX));
    struct stat file{};
    // An eventfd, a timerfd and their like have no file type in st_mode.
    return ::stat(format("/proc/{}/fd/{}", id.tid, descriptor).c_str(), &file) == 0 &&
           (S_ISFIFO(file.st_mode) || (file.st_mode & S_IFMT) == 0);
}

}  // namespace

std::optional<ThreadState> ThreadState::of(uint32_t tid) {
    auto text = read_system_file(format("/proc/{}/status", tid));
    if (!text) return std::nullopt;
    ThreadState state{.inner_tid = tid};
    for (std::string_view rest = *text; !rest.empty();) {
        std::string_view line = take_until(rest, '\n');
        std::string_view key = take_word(line);
        auto number = [&](int base) { return parse_number(take_word(line), base).value_or(0); };
        if (key == "State:") {
            std::string_view letter = take_word(line);
            state.is_dead = letter == "Z" || letter == "X";
            state.is_trapped = letter == "t";
        }
        if (key == "SigPnd:" || key == "ShdPnd:") state.pending |= number(16);
        if (key == "SigBlk:") state.blocked = number(16);
        if (key == "SigIgn:") state.ignored = number(16);
        if (key == "SigCgt:") state.caught = number(16);
        if (key == "PPid:") state.parent = static_cast<uint32_t>(number(10));
        if (key == "Uid:") state.real_user = static_cast<uint32_t>(number(10));
        if (key == "Seccomp:") state.is_filtered = number(10) != 0;
        if (key == "Seccomp_filters:") state.filters = number(10);
        while (key == "NSpid:" && !line.empty())
            state.inner_tid = static_cast<uint32_t>(number(10));
    }
    return state;
}

bool ThreadState::ignores(int signal) const {
    bool by_default =
        signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT;
    return has(ignored, signal) || (by_default && !catches(signal));
}

bool checks_leaks(uint32_t tid) {
    auto names_runtime = [](std::string_view text) {
        return std::ranges::any_of(
            std::array{"__lsan_", "libasan", "liblsan", "libhwasan", "libclang_rt."},
            [&](const char* name) { return text.find(name) != std::string_view::npos; });
    };
    if (std::ranges::any_of(tracking::scan_mappings(tid), [&](const tracking::MappedFile& file) {
            return names_runtime(base_name(file.path));
        }))
        return true;
    // Search .dynstr: a static sanitizer runtime exports its interface there, and a shared one that
    // is not loaded yet is named there.
    auto program = object::Elf::open(format("/proc/{}/exe", tid));
    const object::Section* names = program ? program->section(".dynstr") : nullptr;
    auto text = names != nullptr ? program->read(*names) : Result(Buffer());
    return text && names_runtime(as_text(*text));
}

bool uses_io_uring(uint32_t tid) {
    auto maps = read_system_file(format("/proc/{}/maps", tid));
    return maps && maps->find("[io_uring]") != std::string::npos;
}

bool expects_ignored_signal(ThreadId id) {
    constexpr Nanoseconds kYoungFor = 100 * kMillisecond;
    auto text = read_system_file(format("/proc/{}/task/{}/children", id.pid, id.tid));
    auto state = text && !text->empty() ? ThreadState::of(id.tid) : std::nullopt;
    if (!state || !state->ignores(SIGCHLD) || state->blocks(SIGCHLD)) return false;
    // The youngest is listed last.
    std::string_view list = trimmed(*text);
    auto child = os::process_status(
        static_cast<uint32_t>(parse_number(list.substr(list.rfind(' ') + 1)).value_or(0)));
    timespec now{};
    std::ignore = ::clock_gettime(CLOCK_BOOTTIME, &now);
    return !child || now.tv_sec * kSecond + now.tv_nsec - child->born < kYoungFor;
}

bool has_only_our_filters(const ThreadState& state) {
    if (!state.is_filtered) return true;
    // Seccomp filters cannot be read, only counted. The target and Sonde both inherit the filters
    // of their nearest common ancestor, and every process in a container has those of its pid 1.
    std::vector<uint32_t> ours = own_ancestry();
    uint32_t ancestor = state.parent;
    while (ancestor > 1 && std::ranges::count(ours, ancestor) == 0)
        ancestor = ThreadState::of(ancestor).value_or(ThreadState{}).parent;
    auto common = ThreadState::of(std::max(ancestor, 1U));
    auto own = ThreadState::of(static_cast<uint32_t>(::getpid()));
    return common && own && state.filters > 0 && common->filters == state.filters &&
           own->filters >= state.filters;
}

bool is_repeatable_epoll(const Position& wait, Nanoseconds age) {
    constexpr Nanoseconds kJustBegun = 2 * kMillisecond;
    constexpr uint8_t kFourthArgument = unwind::kNativeCpu == journal::Cpu::kArm64 ? 3 : 10;
    uint64_t timeout = wait.registers.get(kFourthArgument).value_or(0);
    switch (wait.call_number) {
#if defined(SYS_epoll_wait)
        case SYS_epoll_wait:
#endif
        case SYS_epoll_pwait: return static_cast<int>(timeout) < 0 || age < kJustBegun;
        case SYS_epoll_pwait2: return timeout == 0 || age < kJustBegun;
        default: return false;
    }
}

bool restarts_exactly(ThreadId id, const Position& wait) {
    switch (wait.call_number) {
#if defined(SYS_poll)
        case SYS_poll:
        case SYS_select:
        case SYS_pause:
#endif
        case SYS_futex:
        case SYS_futex_waitv:
        case SYS_nanosleep:
        case SYS_clock_nanosleep:
        case SYS_ppoll:
        case SYS_pselect6:
        case SYS_wait4:
        case SYS_waitid:
        case SYS_rt_sigsuspend:
        case SYS_restart_syscall: return true;
        case SYS_read: return reads_pipe_or_event(id, wait);
        default: return false;
    }
}

}  // namespace sonde::engines::timer
