#include "engines/timer/tracees.hpp"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "os/clock.hpp"

namespace sonde::engines::timer {
namespace {

using Cause = Tracees::Halt::Cause;
using State = os::TaskStatus::State;

uint64_t image_of(uint32_t pid) { return os::process_status(pid).value_or(os::TaskStatus{}).image; }

State state_of(ThreadId id, debugger::Debugger& debugger) {
    return debugger.status(id).value_or(os::TaskStatus{}).state;
}

/// After these signals the process may stop, or start a crash reporter that traces it.
bool is_better_untraced(int signal) {
    constexpr std::array kSignals{SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS,
                                  SIGILL,  SIGFPE,  SIGABRT, SIGTRAP, SIGSYS};
    return std::ranges::count(kSignals, signal) != 0;
}

}  // namespace

std::vector<uint32_t> Tracees::siblings_of(ThreadId id) const {
    std::vector<uint32_t> siblings;
    for (auto [tid, other] : traced_) {
        if (other.pid == id.pid && tid != id.pid) siblings.push_back(tid);
    }
    return siblings;
}

int Tracees::seize(ThreadId id) {
    if (has(id.tid)) return 0;
    if (!runs_known_program_(id)) return EAGAIN;
    if (::geteuid() != 0) images_[id.pid] = image_of(id.pid);
    if (!watchdog_ && may_use_timers_) watchdog_.emplace();
    if (watchdog_) watchdog_->feed();
    if (int code = debugger::seize(id, siblings_of(id), true); code != 0) {
        if (watchdog_ && traced_.empty()) watchdog_->stop();
        return code;
    }
    if (traced_.empty()) should_end_thread_ = false;
    traced_[id.tid] = id;
    // From here on an exec causes a stop, so this check is the last that is needed.
    if (runs_known_program_(id)) return 0;
    release_all();
    return EAGAIN;
}

void Tracees::release(uint32_t pid) {
    if (std::ranges::any_of(traced_, [&](auto entry) { return entry.second.pid == pid; }))
        release_all();
}

void Tracees::interrupt(uint32_t tid) {
    constexpr Nanoseconds kPatience = 200 * kMillisecond;
    if (::ptrace(PTRACE_INTERRUPT, tid, nullptr, 0) == 0)
        interrupted_[tid] = monotonic_now() + kPatience;
}

bool Tracees::is_harmless_to_interrupt(ThreadId id, const Position& wait,
                                       debugger::Debugger& debugger) {
    State state = state_of(id, debugger);
    return state == State::kStopped || (state == State::kWaiting && restarts_exactly(id, wait));
}

bool Tracees::interrupt_wait(ThreadId id, debugger::Debugger& debugger) {
    std::optional<debugger::Activity> before = debugger.activity(id);
    std::optional<Position> wait = debugger.peek(id);
    return wait && is_harmless_to_interrupt(id, *wait, debugger) &&
           interrupt_if_unchanged(id, debugger, before);
}

bool Tracees::interrupt_if_unchanged(ThreadId id, debugger::Debugger& debugger,
                                     std::optional<debugger::Activity> waiting) {
    bool was_traced = has(id.tid);
    bool was_stopped = !was_traced && state_of(id, debugger) == State::kStopped;
    if (seize(id) != 0) return false;
    // Check the activity last, so that the thread has only a moment in which to wake and make
    // another call. A thread that job control has stopped wakes when it is seized, only to stop
    // again.
    if (debugger.activity(id) == waiting || was_stopped) {
        interrupt(id.tid);
        return true;
    }
    if (!was_traced) release_all();
    return false;
}

void Tracees::resume(uint32_t tid) { ::ptrace(PTRACE_CONT, tid, nullptr, 0); }

void Tracees::detach(uint32_t tid, int signal) {
    // Detaching fails for a thread that was killed while stopped. `next` then sees its exit.
    if (::ptrace(PTRACE_DETACH, tid, nullptr, signal) == 0) traced_.erase(tid);
}

void Tracees::await_stop(Nanoseconds timeout) {
    sigset_t child{};
    ::sigaddset(&child, SIGCHLD);
    timespec time{0, std::clamp<Nanoseconds>(timeout, 0, kMillisecond)};
    ::sigtimedwait(&child, nullptr, &time);
}

bool Tracees::is_about_to_stop(ThreadId id) {
    // `images_` is empty for root, whose tracees keep their setuid privileges.
    if (auto image = images_.find(id.pid); image != images_.end()) {
        // Seizing a traced thread fails, but first waits until any exec in progress has replaced
        // the program.
        debugger::seize(id, siblings_of(id));
        auto now = os::process_status(id.pid);
        if (now && now->mapped_size != 0 && now->image != image->second) return true;
    }
    auto state = ThreadState::of(id.tid);
    return state && !state->is_dead &&
           (state->is_trapped || (state->pending & ~state->blocked) != 0);
}

void Tracees::settle() {
    constexpr Nanoseconds kPatience = 100 * kMillisecond;
    for (Nanoseconds end = monotonic_now() + kPatience; monotonic_now() < end;
         await_stop(kMillisecond / 10)) {
        while (auto halt = next()) detach(halt->id.tid);
        if (std::ranges::none_of(traced_,
                                 [&](auto entry) { return is_about_to_stop(entry.second); }))
            return;
    }
}

void Tracees::clear() {
    watchdog_.reset();
    images_.clear();
    displaced_.clear();
    traced_.clear();
    interrupted_.clear();
    should_end_thread_ = false;
}

void Tracees::finish(ThreadId id, debugger::Injection& injection) {
    debugger::Injection::Outcome outcome = injection.finish();
    if (!outcome.is_stopped) return release_all();
    siginfo_t info{};
    bool is_for_program = outcome.other_stop != 0 && outcome.other_stop >> 8 == 0 &&
                          ::ptrace(PTRACE_GETSIGINFO, id.tid, nullptr, &info) == 0 &&
                          !is_own_signal_(id.tid, info);
    detach(id.tid, is_for_program ? outcome.other_stop : 0);
}

std::optional<Tracees::Halt> Tracees::next() {
    while (!traced_.empty()) {
        // WNOWAIT leaves the stop unconsumed, so the thread keeps its signal if we are killed.
        constexpr int kFlags = __WALL | __WNOTHREAD | WNOHANG;
        siginfo_t info{};
        if (::waitid(P_ALL, 0, &info, WSTOPPED | WEXITED | WNOWAIT | kFlags) != 0) clear();
        if (info.si_pid == 0) break;
        auto tid = static_cast<uint32_t>(info.si_pid);
        // An exec gives the calling thread the main thread's id.
        ThreadId id = traced_.try_emplace(tid, ThreadId{tid, tid}).first->second;
        // Any ptrace stop consumes a pending PTRACE_INTERRUPT.
        bool was_interrupted = interrupted_.erase(tid) != 0;
        if (!debugger::is_exit(info)) {
            if (auto halt = on_stop(id, info.si_status, was_interrupted)) return halt;
        } else if (tid != id.pid) {
            ::waitid(P_PID, tid, &info, WEXITED | kFlags);
            traced_.erase(tid);
        } else {
            // Do not reap a main thread: its exit status is for its parent, which may be our own
            // process.
            release_all();
            interrupted_.clear();
            break;
        }
    }
    auto is_overdue = [](auto entry) { return monotonic_now() > entry.second; };
    if (std::erase_if(interrupted_, is_overdue) != 0) release_all();
    if (watchdog_) traced_.empty() ? watchdog_->stop() : watchdog_->feed();
    return std::nullopt;
}

std::optional<Tracees::Halt> Tracees::on_exec(ThreadId id) {
    // An exec may change the tid, so the kernel refuses ptrace requests until this stop is
    // consumed.
    siginfo_t ignored{};
    ::waitid(P_PID, id.tid, &ignored, WSTOPPED | __WALL | WNOHANG);
    std::erase_if(traced_,
                  [&](auto entry) { return entry.second.pid == id.pid && entry.first != id.tid; });
    forget(id.tid);
    images_.erase(id.pid);
    Result<bool> repeats = debugger::repeat_privileged_exec(id.tid);
    if (!repeats) warnings_.push_back(repeats.error().message);
    if (repeats && !*repeats) return Halt{id, Cause::kExec, {}, {}};
    detach(id.tid);
    return std::nullopt;
}

std::optional<Tracees::Halt> Tracees::on_fork(ThreadId id) {
    unsigned long child = 0;
    ::ptrace(PTRACE_GETEVENTMSG, id.tid, nullptr, &child);
    if (auto pid = static_cast<uint32_t>(child);
        os::owner_of(pid).value_or(os::TaskOwner{}).tracer != 0)
        traced_[pid] = {pid, pid};
    expects_ignored_signal(id) ? detach(id.tid) : resume(id.tid);
    return std::nullopt;
}

Position Tracees::undo_wakeup(debugger::Tracee& tracee, int signal, bool may_have_cut_transfer) {
    tracee.restart_interrupted_call(signal, std::nullopt);
    return transfers_.on_stop(tracee, may_have_cut_transfer);
}

void Tracees::pass_on(ThreadId id, int signal) {
    auto state = ThreadState::of(id.tid);
    auto tracee = state && state->ignores(signal) ? debugger::Tracee::of(id.tid) : std::nullopt;
    // SIGPIPE and SIGXFSZ are raised by the system call itself, so they have not interrupted it.
    if (tracee && signal != SIGPIPE && signal != SIGXFSZ) undo_wakeup(*tracee, signal, true);
    constexpr uint64_t kLibrarySignals = uint64_t{3} << 31;
    if (state && state->catches(signal) && (state->pending & kLibrarySignals) != 0)
        displaced_.insert(id.tid);
    if (is_better_untraced(signal)) return detach(id.tid, signal);
    ::ptrace(PTRACE_CONT, id.tid, nullptr, signal);
}

std::optional<Tracees::Halt> Tracees::on_stop(ThreadId id, int status, bool was_interrupted) {
    int event = status >> 8;
    if (event == PTRACE_EVENT_EXEC) return on_exec(id);
    // The child starts out traced, and is detached at its first stop.
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) return on_fork(id);
    Halt halt{id, event == 0 ? Cause::kOwnSignal : Cause::kInterrupt, {}, {}};
    if (event == 0 && status != debugger::kCallStop) {
        ::ptrace(PTRACE_GETSIGINFO, id.tid, nullptr, &halt.info);
        if (!is_own_signal_(id.tid, halt.info)) {
            pass_on(id, status);
            return std::nullopt;
        }
    } else if (status != (PTRACE_EVENT_STOP << 8 | SIGTRAP)) {
        // Job control has stopped the thread, or it is in the detour of an abandoned injection.
        auto tracee = was_interrupted && event != 0 ? debugger::Tracee::of(id.tid) : std::nullopt;
        if (tracee) return Halt{id, Cause::kJobControl, tracee->position(), {}};
        detach(id.tid);
        return std::nullopt;
    }
    auto tracee = debugger::Tracee::of(id.tid);
    if (!tracee) return std::nullopt;
    // SIGCONT interrupts every traced thread, and not only one that is stopped.
    halt.position = undo_wakeup(*tracee, 0, was_interrupted || halt.cause == Cause::kInterrupt);
    halt.is_displaced =
        displaced_.erase(id.tid) != 0 || (halt.cause == Cause::kInterrupt && !was_interrupted);
    return halt;
}

}  // namespace sonde::engines::timer
