#include <cerrno>
#include <map>

#include "debugger/thread_windows.hpp"
#include "os/clock.hpp"
#include "os/environment.hpp"
#include "os/process/process_windows.hpp"
#include "os/process/win32.hpp"
#include "tracking/system_windows.hpp"

namespace sonde::debugger {
namespace {

using namespace windows;

constexpr DWORD kProcessAccess = PROCESS_QUERY_INFORMATION | PROCESS_VM_READ | SYNCHRONIZE;
/// Listing the system's processes takes milliseconds.
constexpr Nanoseconds kListEvery = 250 * kMillisecond;

class WindowsDebugger final : public Debugger {
public:
    ~WindowsDebugger() override {
        if (stop_) threads_.at(stop_->id.tid).resume();
    }

    void follow(uint32_t pid, bool is_old) override {
        add(pid, is_old);
        if (is_old) {
            // A process can never leave a job object, so only processes that we start are put into
            // one.
            lists_children_ = pid != own_process_id();
            return;
        }
        Handle child = own(::OpenProcess(PROCESS_SET_QUOTA | PROCESS_TERMINATE, FALSE, pid));
        if (!job_) job_.emplace();
        if (Result<> added = job_->add(native(child)); !added)
            warnings_.push_back(added.error().message);
    }

    std::vector<Birth> births() override {
        for (uint32_t pid : job_ ? job_->pids() : std::vector<uint32_t>()) add(pid, false);
        if (lists_children_ && monotonic_now() >= next_listing_) add_listed_children();
        std::vector<Birth> found;
        for (auto entry = processes_.begin(); entry != processes_.end();) {
            auto& [pid, process] = *entry;
            add_threads(pid, process, found);
            bool is_over = process.thread_count == 0 && has_ended(native(process.handle));
            entry = is_over ? processes_.erase(entry) : std::next(entry);
        }
        return found;
    }

    void forget(ThreadId id) override {
        if (is_stopping(id)) resume(*stop_);
        if (threads_.erase(id.tid) != 0) processes_.at(id.pid).thread_count--;
    }

    std::optional<Activity> activity(ThreadId id) override {
        WindowsThread* thread = find(id);
        return thread != nullptr ? std::optional(thread->activity()) : std::nullopt;
    }

    std::optional<os::TaskStatus> status(ThreadId id) override {
        WindowsThread* thread = find(id);
        if (thread == nullptr) return std::nullopt;
        std::string name = thread->name();
        // Ids are not used again while we hold handles, and there is no exec.
        return os::TaskStatus{.name = name.empty() ? processes_.at(id.pid).name : name,
                              .state = thread->state(),
                              .image = 1};
    }

    bool shares_our_cpu(const os::TaskStatus& /*status*/) override { return false; }

    Result<> request_stop(ThreadId id) override {
        if (stop_) return Error{{}, EAGAIN};
        WindowsThread* thread = find(id);
        auto position = thread != nullptr ? thread->stop() : std::nullopt;
        if (!position) return Error{{}, ESRCH};
        stop_ = Stop{id, position};
        return {};
    }
    bool is_stopping(ThreadId id) const override { return stop_ && stop_->id.tid == id.tid; }
    size_t stopping_count() const override { return stop_ ? 1 : 0; }
    std::optional<Stop> next_stop() override { return stop_; }
    void resume(const Stop& stop) override {
        find(stop.id)->resume();
        stop_.reset();
    }

    std::optional<Position> peek(ThreadId id) override {
        WindowsThread* thread = find(id);
        return thread != nullptr ? thread->peek() : std::nullopt;
    }

    Bytes read(ThreadId id, Address start, std::span<uint8_t> buffer) override {
        WindowsThread* thread = find(id);
        return thread != nullptr ? thread->read(start, buffer) : Bytes();
    }

    std::vector<tracking::MappedFile> scan_mappings(ThreadId id) override {
        return tracking::scan_mappings(id.pid);
    }

    bool is_mapped(ThreadId id, const tracking::MappedFile& file) override {
        Process& process = processes_.at(id.pid);
        std::string name = to_upper(base_name(file.path));
        if (name == to_upper(process.name) || name == "NTDLL.DLL" || name == "KERNEL32.DLL" ||
            name == "KERNELBASE.DLL")
            return true;
        auto image = tracking::image_at(native(process.handle), file.start);
        return image && image->inode == file.inode;
    }

    void wait(int wake, Nanoseconds timeout) override {
        if (!stop_) timer_.wait(native(wake), timeout);
    }
    std::vector<std::string> take_warnings() override { return std::exchange(warnings_, {}); }

private:
    struct Process {
        Handle handle;
        std::string name;
        /// The process's threads were already running when `follow` was called.
        bool is_old = false;
        /// The newest thread that has been reported.
        Handle newest;
        size_t thread_count = 0;
    };

    WindowsThread* find(ThreadId id) {
        auto found = threads_.find(id.tid);
        return found != threads_.end() ? &found->second : nullptr;
    }

    void add(uint32_t pid, bool is_old) {
        if (processes_.contains(pid)) return;
        Handle handle = own(::OpenProcess(kProcessAccess, FALSE, pid));
        if (!handle) return;
        std::string name = os::name_of_process(native(handle));
        // A process without a name is still being created. The next listing finds it again.
        if (name.empty() && !processes_.empty()) return;
        processes_.emplace(pid, Process{std::move(handle), std::move(name), is_old});
    }

    void add_listed_children() {
        next_listing_ = monotonic_now() + kListEvery;
        for (const os::ListedProcess& listed : os::list_processes()) {
            auto status = processes_.contains(listed.parent) && !processes_.contains(listed.pid)
                              ? os::process_status(listed.pid)
                              : std::nullopt;
            if (status && status->born > started_at_) add(listed.pid, true);
        }
    }

    void add_threads(uint32_t pid, Process& process, std::vector<Birth>& found) {
        HANDLE owner = native(process.handle);
        while (Handle next =
                   os::next_thread(owner, native(process.newest), WindowsThread::kAccess)) {
            uint32_t tid = ::GetThreadId(native(next));
            bool is_main = !process.newest;
            process.newest = std::move(next);
            Handle handle = own(::OpenThread(WindowsThread::kAccess, FALSE, tid));
            if (!handle || tid == ::GetCurrentThreadId()) continue;
            if (!threads_.try_emplace(tid, std::move(handle), owner).second) continue;
            process.thread_count++;
            found.push_back({{pid, tid}, 0, process.is_old, is_main});
        }
        process.is_old = false;
    }

    Nanoseconds started_at_ = wall_now();
    Timer timer_;
    std::optional<Job> job_;
    bool lists_children_ = false;
    Nanoseconds next_listing_ = 0;
    std::map<uint32_t, Process> processes_;
    std::map<uint32_t, WindowsThread> threads_;
    std::optional<Stop> stop_;
    std::vector<std::string> warnings_;
};

}  // namespace

Result<std::unique_ptr<Debugger>> Debugger::create() {
    return std::unique_ptr<Debugger>(std::make_unique<WindowsDebugger>());
}

Result<> check_stoppable(uint32_t pid) {
    SONDE_TRY(check_observable(pid));
    // An administrator needs this privilege to open other users' processes.
    bool is_privileged = enable_privilege(L"SeDebugPrivilege");
    Handle process = own(::OpenProcess(kProcessAccess, FALSE, pid));
    if (process && os::next_thread(native(process), nullptr, WindowsThread::kAccess)) return {};
    return fail("cannot attach to {}: {}", describe_process(pid),
                is_privileged ? "Windows protects it. Try --engine etw"
                              : "it is elevated, or another user's. Try --engine etw, or a console "
                                "that runs as administrator");
}

void request_low_latency() {
    ::SetThreadPriority(::GetCurrentThread(), THREAD_PRIORITY_TIME_CRITICAL);
}

}  // namespace sonde::debugger
