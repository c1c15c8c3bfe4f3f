#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "debugger/tracer.hpp"
#include "os/clock.hpp"

namespace sonde::debugger {
namespace {

bool trace_thread(__ptrace_request request, uint32_t tid, long data = 0) {
    return ::ptrace(request, static_cast<pid_t>(tid), nullptr, data) == 0;
}

/// WNOWAIT leaves the stop unconsumed, so the thread keeps its signal if we are killed.
int peek_at(idtype_t kind, uint32_t id, int events, siginfo_t& info) {
    info.si_pid = 0;
    return ::waitid(kind, id, &info, events | __WALL | WNOHANG | WNOWAIT);
}

void consume(uint32_t id, int events) {
    siginfo_t ignored;
    ::waitid(P_PID, id, &ignored, events | __WALL | WNOHANG);
}

}  // namespace

void Tracer::detach_all() {
    // A thread in an uninterruptible wait may never stop. The kernel detaches it when we exit.
    constexpr Nanoseconds kPatience = kSecond;
    for (Nanoseconds end = monotonic_now() + kPatience;
         !seized_.empty() && monotonic_now() < end;) {
        auto stop = next_stop();
        stop ? resume(*stop) : static_cast<void>(::usleep(100));
    }
}

Result<> Tracer::request_stop(ThreadId id) {
    std::vector<uint32_t> siblings;
    for (const auto& [tid, thread] : seized_) {
        if (thread.id.pid == id.pid && tid != id.pid) siblings.push_back(tid);
    }
    if (int code = seize(id, siblings); code != 0) return Error{{}, code};
    std::optional<Position> before = Tracee::peek_before_stop(id);
    // This fails only for a thread that is exiting, which `next_exit` then sees.
    trace_thread(PTRACE_INTERRUPT, id.tid);
    seized_[id.tid] = {id, before};
    return {};
}

std::optional<Stop> Tracer::next_stop() {
    siginfo_t info;
    while (!seized_.empty() && peek_at(P_ALL, 0, WSTOPPED, info) == 0 && info.si_pid != 0) {
        auto tid = static_cast<uint32_t>(info.si_pid);
        if (info.si_code != CLD_TRAPPED) {
            consume(tid, WSTOPPED);  // Job control has stopped a child of ours.
        } else if (auto stop = on_stop(tid, info.si_status)) {
            return stop;
        }
    }
    return next_exit();
}

std::optional<Stop> Tracer::next_exit() {
    constexpr Nanoseconds kCheckEvery = kMillisecond / 10;
    if (seized_.empty() || monotonic_now() < next_exit_check_) return std::nullopt;
    for (auto [tid, thread] : seized_) {
        siginfo_t info;
        bool is_ours = peek_at(P_PID, tid, WEXITED, info) == 0;
        if (is_ours && !is_exit(info)) continue;
        // Reaping a traced process passes its exit on to its real parent. Our own child is left for
        // the code that started it to reap.
        auto status = is_ours && tid == thread.id.pid ? os::process_status(tid) : std::nullopt;
        if (is_ours && (!status || status->parent != static_cast<uint32_t>(::getpid())))
            consume(tid, WEXITED);
        seized_.erase(tid);
        // An exec gives the calling thread the main thread's id, under which it then stops.
        if (!is_ours && tid != thread.id.pid) {
            if (trace_thread(PTRACE_INTERRUPT, thread.id.pid))
                seized_.try_emplace(thread.id.pid, Seized{{thread.id.pid, thread.id.pid}});
        }
        return Stop{thread.id};
    }
    next_exit_check_ = monotonic_now() + kCheckEvery;
    return std::nullopt;
}

std::optional<Stop> Tracer::on_stop(uint32_t tid, int status) {
    Seized& thread = seized_.try_emplace(tid, Seized{{tid, tid}}).first->second;
    int event = status >> 8;
    if (event == PTRACE_EVENT_EXEC) {
        // An exec may change the tid, so the kernel refuses ptrace requests until this stop is
        // consumed.
        consume(tid, WSTOPPED);
        thread = {thread.id};
        forget(tid);
        if (Result<bool> done = repeat_privileged_exec(tid); !done)
            warnings_.push_back(done.error().message);
        return Stop{thread.id};
    }
    thread.signal = event == 0 ? status : 0;
    std::optional<Tracee> tracee = Tracee::of(tid);
    if (!tracee) return Stop{thread.id};
    bool is_ours = status == (PTRACE_EVENT_STOP << 8 | SIGTRAP);
    if (!tracee->restart_interrupted_call(thread.signal, thread.before) && is_ours &&
        !std::exchange(has_failed_a_call_, true))
        warnings_.push_back(
            format("a stop made a system call of {} fail with EINTR, which cannot always be undone "
                   "on this CPU. The perf engine stops no thread",
                   describe_process(thread.id.pid)));
    return Stop{thread.id, transfers_.on_stop(*tracee, is_ours)};
}

void Tracer::resume(const Stop& stop) {
    auto found = seized_.find(stop.id.tid);
    if (found == seized_.end()) return;
    // Detaching fails for a thread that was killed while stopped. `next_exit` then sees its exit.
    if (trace_thread(PTRACE_DETACH, stop.id.tid, found->second.signal)) seized_.erase(found);
}

}  // namespace sonde::debugger
