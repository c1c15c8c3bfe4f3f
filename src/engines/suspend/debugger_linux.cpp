#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>

#include "base/clock.hpp"
#include "base/filter.hpp"
#include "engines/suspend/family.hpp"
#include "engines/suspend/tracer.hpp"
#include "trace/system.hpp"

namespace sonde::engines::suspend {
namespace {

ssize_t copy_from(uint32_t tid, Address start, std::span<uint8_t> room) {
    iovec into{room.data(), room.size()};
    iovec from{reinterpret_cast<void*>(start), room.size()};  // NOLINT(performance-no-int-to-ptr)
    return ::process_vm_readv(static_cast<pid_t>(tid), &into, 1, &from, 1, 0);
}

constexpr uint32_t bit(int signal) { return 1U << (signal - 1); }

class LinuxDebugger final : public Debugger {
public:
    LinuxDebugger() {
        sigset_t pause{};
        ::sigaddset(&pause, SIGTSTP);
        ::sigprocmask(SIG_BLOCK, &pause, &usual_mask_);
    }
    LinuxDebugger(const LinuxDebugger&) = delete;
    LinuxDebugger& operator=(const LinuxDebugger&) = delete;
    ~LinuxDebugger() override {
        tracer_.let_go();
        ::sigprocmask(SIG_SETMASK, &usual_mask_, nullptr);
    }

    void follow(uint32_t pid, bool is_old) override { family_.follow(pid, is_old); }
    std::vector<Birth> births() override { return family_.births(); }

    void forget(ThreadId id) override {
        for (Entry entry : {kSchedstat, kStat}) held_.erase({id.tid, entry});
        sanitized_.erase(id.tid);
        family_.forget(id);
    }

    std::optional<Activity> activity(ThreadId id) override {
        if (!has_schedstat_) {
            // Ticks must do, and every look must count as a turn unless the thread waits.
            auto now = status(id);
            if (!now) return std::nullopt;
            bool waits = now->state == trace::TaskStatus::State::kWaiting;
            return Activity{now->user + now->kernel, 0, waits ? 0 : ++made_up_turns_};
        }
        std::string_view text = read_entry(id, kSchedstat);
        if (text.empty()) return std::nullopt;
        auto next = [&] { return parse_number(take_word(text)).value_or(0); };
        return Activity{static_cast<Nanoseconds>(next()), static_cast<Nanoseconds>(next()), next()};
    }

    std::optional<trace::TaskStatus> status(ThreadId id) override {
        auto status = trace::parse_task_status(read_entry(id, kStat));
        // The sanitizers reserve terabytes.
        if (status && status->mapped_size >= kKiB * kGiB) sanitized_.insert(id.tid);
        return status;
    }

    bool shares_our_cpu(const trace::TaskStatus& status) override {
        return static_cast<int>(status.cpu) == ::sched_getcpu();
    }

    Result<> request_stop(ThreadId id) override {
        if (family_.expects_tracer(id.pid) || begins_leak_check(id)) return Error{{}, EAGAIN};
        return tracer_.request_stop(id);
    }
    bool is_stopping(ThreadId id) const override { return tracer_.is_stopping(id); }
    size_t stopping_count() const override { return tracer_.stopping_count(); }
    std::optional<Stop> next_stop() override { return tracer_.next_stop(); }
    void resume(const Stop& stop) override { tracer_.resume(stop); }
    std::vector<std::string> take_warnings() override { return tracer_.take_warnings(); }

    std::optional<Position> peek(ThreadId id) override {
        return parse_waiting_position(read_entry(id, kSyscall));
    }

    Bytes read(ThreadId id, Address start, std::span<uint8_t> room) override {
        ssize_t size = 0;
        if (may_copy_) {
            size = copy_from(id.tid, start, room);
        } else if (Handle memory(
                       ::open(format("/proc/{}/mem", id.tid).c_str(), O_RDONLY | O_CLOEXEC));
                   memory) {
            size = ::pread(memory.get(), room.data(), room.size(), static_cast<off_t>(start));
        }
        return room.first(static_cast<size_t>(std::max<ssize_t>(size, 0)));
    }

    bool gather(ThreadId id, std::span<const ruby::Piece> pieces) override {
        if (!may_copy_)
            return std::ranges::all_of(pieces, [&](const ruby::Piece& piece) {
                return read(id, piece.start, piece.room).size() == piece.room.size();
            });
        while (!pieces.empty()) {
            size_t count = std::min<size_t>(pieces.size(), IOV_MAX);
            size_t size = 0;
            vectors_.resize(2 * count);
            for (size_t i = 0; i < count; i++) {
                auto [start, room] = pieces[i];
                vectors_[i] = {room.data(), room.size()};
                // NOLINTNEXTLINE(performance-no-int-to-ptr)
                vectors_[count + i] = {reinterpret_cast<void*>(start), room.size()};
                size += room.size();
            }
            if (::process_vm_readv(static_cast<pid_t>(id.tid), vectors_.data(), count,
                                   &vectors_[count], count, 0) != static_cast<ssize_t>(size))
                return false;
            pieces = pieces.subspan(count);
        }
        return true;
    }

    bool is_mapped(ThreadId id, const trace::MappedFile& file) override {
        std::string link =
            format("/proc/{}/map_files/{:x}-{:x}", id.tid, file.start, file.start + file.size);
        ssize_t size = ::readlink(link.c_str(), room_.data(), room_.size());
        return size > 0 && std::string_view(room_.data(), static_cast<size_t>(size)) == file.path;
    }

    void wait(int wake, Nanoseconds timeout) override {
        timeout = std::max<Nanoseconds>(timeout, 0);
        pollfd ready{wake, POLLIN, 0};
        timespec time{timeout / kSecond, timeout % kSecond};
        ::ppoll(&ready, 1, &time, tracer_.stopping_count() == 0 ? &usual_mask_ : nullptr);
    }

private:
    enum Entry : uint8_t { kSchedstat, kStat, kSyscall };

    /// A leak checker's helper fails if we hold the thread, and can be at work microseconds after
    /// it is born. The thread blocks a telling set of signals from well before the birth until just
    /// after it, so the two looks must come last, and in this order.
    bool begins_leak_check(ThreadId id) {
        constexpr uint32_t kTelling = bit(SIGSEGV) | bit(SIGXCPU) | bit(SIGXFSZ) | bit(SIGTERM);
        auto now = sanitized_.contains(id.tid) ? status(id) : std::nullopt;
        return now && !now->is_helper &&
               ((now->blocked_signals & kTelling) == bit(SIGTERM) || family_.may_have_grown());
    }

    /// Valid until the next call. Opening costs several times what reading does, so files stay
    /// open as far as descriptors allow.
    std::string_view read_entry(ThreadId id, Entry entry) {
        constexpr std::array kNames{"schedstat", "stat", "syscall"};
        auto read_from = [&](const Handle& file) {
            ssize_t size = ::pread(file.get(), room_.data(), room_.size(), 0);
            return std::string_view(room_.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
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
        if (entry != kSyscall && held_.size() < most_held_)
            held_.emplace(std::pair(id.tid, entry), std::move(file));
        return text;
    }

    static bool find_schedstat() {
        auto text = read_system_file("/proc/self/schedstat");
        return text && *text != "0 0 0\n";
    }

    sigset_t usual_mask_{};
    Family family_;
    Tracer tracer_;
    HashMap<std::pair<uint32_t, Entry>, Handle> held_;
    boost::unordered_flat_set<uint32_t> sanitized_;
    /// The rest is for binaries.
    size_t most_held_ = trace::descriptor_limit() / 4;
    std::array<char, PATH_MAX> room_{};
    std::vector<iovec> vectors_;
    bool has_schedstat_ = find_schedstat();
    uint64_t made_up_turns_ = 0;
    bool may_copy_ = survives_filter([] {
        std::array<uint8_t, 1> byte{};
        return copy_from(static_cast<uint32_t>(::getpid()), reinterpret_cast<Address>(&byte),
                         byte) > 0;
    });
};

}  // namespace

Result<std::unique_ptr<Debugger>> Debugger::create() {
    auto self = trace::owner_of(static_cast<uint32_t>(::getpid()));
    std::array<char, 16> link{};
    if (!self || ::readlink("/proc/self", link.data(), link.size() - 1) <= 0 ||
        link.data() != std::to_string(::getpid()))
        return fail(
            "/proc is missing, or belongs to another pid namespace. Mount one for this namespace");
    return std::unique_ptr<Debugger>(std::make_unique<LinuxDebugger>());
}

void ask_for_quick_turns() {
    ::prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
    // The first version of sched_attr. Linux 6.12 and later prefer threads with a short slice.
    struct {
        uint32_t size = 48, policy = 0;
        uint64_t flags = 0;
        int32_t nice = 0;
        uint32_t priority = 0;
        uint64_t slice = 0, deadline = 0, period = 0;
    } attributes;
    constexpr uint64_t kResetOnFork = 1;
    // A negative nice value would be reset in the children too.
    if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER || attributes.nice < 0)
        return;
    attributes.flags = kResetOnFork;
    attributes.slice = kMillisecond / 10;
    ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace sonde::engines::suspend
