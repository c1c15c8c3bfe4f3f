#include "debugger/proc_debugger.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include "debugger/tracee.hpp"
#include "os/filter.hpp"

namespace sonde::debugger {
namespace {

ssize_t copy_from(uint32_t tid, Address start, std::span<uint8_t> buffer) {
    iovec into{buffer.data(), buffer.size()};
    iovec from{reinterpret_cast<void*>(start), buffer.size()};  // NOLINT(performance-no-int-to-ptr)
    return ::process_vm_readv(static_cast<pid_t>(tid), &into, 1, &from, 1, 0);
}

bool may_copy() {
    return survives_filter([] {
        std::array<uint8_t, 1> byte{};
        return copy_from(static_cast<uint32_t>(::getpid()), reinterpret_cast<Address>(&byte),
                         byte) > 0;
    });
}

bool has_schedstat() {
    auto text = read_system_file("/proc/self/schedstat");
    return text && *text != "0 0 0\n";
}

}  // namespace

Result<> ProcDebugger::check_proc() {
    auto self = os::owner_of(static_cast<uint32_t>(::getpid()));
    std::array<char, 16> link{};
    if (self && ::readlink("/proc/self", link.data(), link.size() - 1) > 0 &&
        link.data() == std::to_string(::getpid()))
        return {};
    return fail(
        "/proc is missing, or belongs to another pid namespace. Mount one for this namespace");
}

ProcDebugger::ProcDebugger() : has_schedstat_(has_schedstat()), may_copy_(may_copy()) {
    sigset_t pause{};
    ::sigaddset(&pause, SIGTSTP);
    ::sigprocmask(SIG_BLOCK, &pause, &usual_mask_);
}

ProcDebugger::~ProcDebugger() { ::sigprocmask(SIG_SETMASK, &usual_mask_, nullptr); }

void ProcDebugger::forget(ThreadId id) {
    for (Entry entry : {kSchedstat, kStat, kSyscall}) held_.erase({id.tid, entry});
    family_.forget(id);
    outer_tids_.erase(id.pid);
}

std::optional<Activity> ProcDebugger::activity(ThreadId id) {
    if (!has_schedstat_) {
        // Without schedstat, CPU time comes in whole ticks and timeslices are not counted. So every
        // poll counts as a timeslice unless the thread is blocked.
        auto now = status(id);
        if (!now) return std::nullopt;
        bool waits = now->state == os::TaskStatus::State::kWaiting;
        return Activity{now->user + now->kernel, 0, waits ? 0 : ++synthetic_timeslices_};
    }
    std::string_view text = read_entry(id, kSchedstat);
    if (text.empty()) return std::nullopt;
    auto next = [&] { return parse_number(take_word(text)).value_or(0); };
    return Activity{static_cast<Nanoseconds>(next()), static_cast<Nanoseconds>(next()), next()};
}

std::optional<os::TaskStatus> ProcDebugger::status(ThreadId id) {
    return os::parse_task_status(read_entry(id, kStat));
}

bool ProcDebugger::shares_our_cpu(const os::TaskStatus& status) {
    return static_cast<int>(status.cpu) == ::sched_getcpu();
}

std::optional<Position> ProcDebugger::peek(ThreadId id) {
    return parse_waiting_position(read_entry(id, kSyscall));
}

Bytes ProcDebugger::read(ThreadId id, Address start, std::span<uint8_t> buffer) {
    ssize_t size = 0;
    if (may_copy_) {
        size = copy_from(id.tid, start, buffer);
    } else if (Handle memory(::open(format("/proc/{}/mem", id.tid).c_str(), O_RDONLY | O_CLOEXEC));
               memory) {
        size = ::pread(memory.get(), buffer.data(), buffer.size(), static_cast<off_t>(start));
    }
    return buffer.first(static_cast<size_t>(std::max<ssize_t>(size, 0)));
}

uint32_t ProcDebugger::own_tid(ThreadId id) {
    auto owner = os::owner_of(id.tid);
    return owner ? owner->inner_tid : id.tid;
}

bool ProcDebugger::gather(ThreadId id, std::span<const MemoryPiece> pieces) {
    if (!may_copy_) return MemoryReader::gather(id, pieces);
    while (!pieces.empty()) {
        size_t count = std::min<size_t>(pieces.size(), IOV_MAX);
        size_t size = 0;
        vectors_.resize(2 * count);
        for (size_t i = 0; i < count; i++) {
            auto [start, buffer] = pieces[i];
            vectors_[i] = {buffer.data(), buffer.size()};
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            vectors_[count + i] = {reinterpret_cast<void*>(start), buffer.size()};
            size += buffer.size();
        }
        if (::process_vm_readv(static_cast<pid_t>(id.tid), vectors_.data(), count, &vectors_[count],
                               count, 0) != static_cast<ssize_t>(size))
            return false;
        pieces = pieces.subspan(count);
    }
    return true;
}

bool ProcDebugger::is_mapped(ThreadId id, const tracking::MappedFile& file) {
    std::string link =
        format("/proc/{}/map_files/{:x}-{:x}", id.tid, file.start, file.start + file.size);
    ssize_t size = ::readlink(link.c_str(), buffer_.data(), buffer_.size());
    return size > 0 && std::string_view(buffer_.data(), static_cast<size_t>(size)) == file.path;
}

void ProcDebugger::sleep(int wake, Nanoseconds timeout, bool may_pause) {
    timeout = std::max<Nanoseconds>(timeout, 0);
    pollfd ready{wake, POLLIN, 0};
    timespec time{timeout / kSecond, timeout % kSecond};
    ::ppoll(&ready, 1, &time, may_pause ? &usual_mask_ : nullptr);
}

std::string_view ProcDebugger::read_entry(ThreadId id, Entry entry) {
    constexpr std::array kNames{"schedstat", "stat", "syscall"};
    auto read_from = [&](const Handle& file) {
        ssize_t size = ::pread(file.get(), buffer_.data(), buffer_.size(), 0);
        return std::string_view(buffer_.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
    };
    if (auto held = held_.find({id.tid, entry}); held != held_.end()) {
        std::string_view text = read_from(held->second);
        // After an exec, another thread may have the main thread's id.
        if (!text.empty() || id.tid != id.pid) return text;
        held_.erase(held);
    }
    Handle file(::open(format("/proc/{}/task/{}/{}", id.pid, id.tid, kNames[entry]).c_str(),
                       O_RDONLY | O_CLOEXEC));
    if (!file) return {};
    std::string_view text = read_from(file);
    if (held_.size() < most_held_) held_.emplace(std::pair(id.tid, entry), std::move(file));
    return text;
}

}  // namespace sonde::debugger
