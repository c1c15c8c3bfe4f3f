#include "lib/core/control.hpp"

#include <cerrno>
#include <mutex>

#include "in_process/signals/stub_link.hpp"
#include "in_process/state/label_clock.hpp"
#include "in_process/state/threads.hpp"
#include "lib/core/engines.hpp"
#include "lib/core/heap.hpp"
#include "lib/core/host/dump_signal.hpp"
#include "lib/core/host/host.hpp"
#include "lib/core/host/sandbox.hpp"
#include "lib/core/markers.hpp"
#include "lib/core/worker.hpp"

namespace sonde::lib {
namespace {

using Boundary = Session::Boundary;

/// A fork does not wait for this mutex: the child makes a new one, and uses nothing that it
/// guarded.
constinit in_process::Mutex mutex;
/// Not null from a start until a stop.
constinit std::atomic<Settings*> running = nullptr;
/// The process that `running` is for. A vfork child, or one made by a raw clone, is not it.
constinit std::atomic<uint32_t> owner = 0;
constinit std::atomic<bool> registers_threads = false;
constinit std::atomic<bool> has_heap_samples = false;
/// Whether to write the profile before an exec or _exit. False without an output, and while the
/// host has paused a profiler that it started itself, which is how a host keeps only the journal.
constinit std::atomic<bool> writes_before_leaving = false;
/// Valgrind reports the memory of threads that are still there as lost.
constinit std::atomic<bool> ends_threads_at_exit = false;
SONDE_THREAD_LOCAL bool restarts_late = false;
/// Set during a `WorkerPause`, which may nest, since one interposed function may call another.
SONDE_THREAD_LOCAL bool is_parking = false;

/// A thread that was cancelled in here would leave the worker with a dangling request.
struct Lock {
    host::Uninterrupted uninterrupted;
    std::scoped_lock<in_process::Mutex> held{mutex};
};

Result<> check_running() {
    if (is_running()) return {};
    return Error{"the profiler is not running", SONDE_ERROR_STATE};
}

void decide_on_leaving(const Settings& settings) noexcept {
    writes_before_leaving =
        !settings.output.empty() && (!settings.paused || settings.starts_with_program);
}

void relaunch() noexcept {
    heap::Ignoring own;
    const Settings* settings = running;
    if (settings == nullptr) return;
    sample_heap(settings);
    try {
        // There is nobody to tell of a failure. The next call of the API will.
        if (worker::launch(*settings, Boundary::kIncidental)) return;
    } catch (const std::exception&) {
        errno = ENOMEM;
    }
    registers_threads = false;
    sample_heap(nullptr);
    // Forget the sampled blocks, since freeing one of them takes system calls.
    discard_heap();
}

}  // namespace

void reset_in_child() noexcept {
    int saved = errno;
    mutex = {};
    worker::forget();
    in_process::reset_slots_after_fork();
    in_process::LabelClock::stop();
    reset_engines_after_fork();
    reset_markers_after_fork();
    take_dump_request();
    reset_heap_after_fork();
    // Until there is a worker, a sample would wait for one in vain.
    sample_heap(nullptr);
    owner = in_process::own_pid();
    // Kept where a leak checker can see it.
    static constinit std::atomic<Settings*> parents = nullptr;
    if (Settings* settings = running; settings != nullptr && !settings->follows_forks)
        parents = running.exchange(nullptr);
    errno = saved;
}

void restart_in_child() noexcept {
    int saved = errno;
    // If the parent had to end the library's threads for the fork to succeed, the child would hit
    // the same limit by starting them.
    if (!in_process::mine(restarts_late) && !in_process::mine(is_parking)) relaunch();
    errno = saved;
}

void finish_at_exit() noexcept {
    sample_heap(nullptr);
    if (!worker::hold(Boundary::kRegular) || !ends_threads_at_exit ||
        in_process::is_library_thread(in_process::own_tid()))
        return;
    try {
        std::ignore = stop();
    } catch (const std::exception&) {
        return;
    }
}

Result<> start(Settings settings) {
    Lock lock;
    if (running != nullptr) return Error{"the profiler is running already", SONDE_ERROR_STATE};
    auto kept = std::make_unique<Settings>(std::move(settings));
    if (host::intercepts_our_calls && kept->engine == SONDE_ENGINE_AUTO)
        kept->engine = SONDE_ENGINE_PERF;
    sandbox::learn();
    SONDE_TRY(with_status(SONDE_ERROR_MEMORY, sandbox::check_address_space()));
    // Give the caller a signal stack, since its own stack may be small, or be switched to a small
    // one.
    if (kept->samples_cpu && kept->engine != SONDE_ENGINE_PERF) register_thread();
    host::watch();
    SONDE_TRY(prepare_heap(*kept));
    if (kept->dump_signal != 0)
        SONDE_TRY(with_status(SONDE_ERROR_SYSTEM, listen_for_dumps(kept->dump_signal)));
    SONDE_TRY(worker::launch(*kept, Boundary::kRegular));
    if (!worker::call([](Session& /*session*/) { return Result<>(); }))
        return worker::join(Boundary::kIncidental);
    registers_threads = kept->samples_cpu && kept->engine != SONDE_ENGINE_PERF;
    ends_threads_at_exit = host::runs_under_valgrind();
    has_heap_samples = kept->heap_interval != 0;
    decide_on_leaving(*kept);
    owner = in_process::own_pid();
    running = kept.release();
    sample_heap(running);
    return {};
}

Result<> stop() {
    Lock lock;
    SONDE_TRY(check_running());
    std::unique_ptr<Settings> settings(running.exchange(nullptr));
    registers_threads = false;
    has_heap_samples = false;
    sample_heap(nullptr);
    Result<> joined = worker::join(Boundary::kRegular);
    discard_heap();
    return joined;
}

Result<> with_session(const std::function<Result<>(Session&)>& request) {
    Lock lock;
    SONDE_TRY(check_running());
    return worker::call(request);
}

Result<> set_paused(bool paused) {
    Lock lock;
    if (const auto* stub = in_process::stub_link();
        stub != nullptr && stub->set_paused(paused) && !is_running())
        return {};
    SONDE_TRY(check_running());
    Settings* settings = running;
    if (paused) sample_heap(nullptr);
    Result<> changed = worker::call([&](Session& session) -> Result<> {
        SONDE_TRY(session.set_paused(paused));
        settings->paused = paused;
        return {};
    });
    if (changed) sample_heap(settings);
    decide_on_leaving(*settings);
    return changed;
}

Result<> set_rate(double rate) {
    SONDE_TRY(check_rate(rate));
    return with_session([&](Session& session) -> Result<> {
        SONDE_TRY(session.set_rate(rate));
        running.load()->rate = rate;
        return {};
    });
}

bool hold_before_leaving(Boundary boundary) noexcept {
    return writes_before_leaving && worker::hold(boundary);
}

bool wants_threads_registered() noexcept { return registers_threads; }

bool is_running() noexcept { return running != nullptr && owner == in_process::own_pid(); }
bool samples_heap() noexcept { return has_heap_samples; }

WorkerPause::WorkerPause(const char* change) noexcept {
    if (!is_running() || std::exchange(in_process::mine(is_parking), true)) return;
    int saved = errno;
    uninterrupted_.emplace();
    parker_ = owner;
    mutex.lock();
    try {
        if (running != nullptr && !running.load()->output.empty()) {
            std::ignore = worker::call([&](Session& session) {
                session.note(
                    format("this file ends where the program {}. Sampling goes on in another only "
                           "if the profiler can still start and write there",
                           change));
                return Result<>();
            });
        }
        if (running != nullptr) std::ignore = worker::join(Boundary::kIncidental);
    } catch (const std::exception&) {
        errno = ENOMEM;
    }
    errno = saved;
}

WorkerPause::~WorkerPause() {
    if (!uninterrupted_) return;
    int saved = errno;
    // A forked child has a new mutex.
    if (owner == parker_) {
        relaunch();
        mutex.unlock();
    }
    in_process::mine(is_parking) = false;
    uninterrupted_.reset();
    errno = saved;
}

int with_late_restart(const std::function<int()>& forks) {
    uint32_t parent = in_process::own_pid();
    in_process::mine(restarts_late) = true;
    int result = forks();
    in_process::mine(restarts_late) = false;
    // The pid alone cannot tell: the first process of a new namespace may fork another such.
    if (result == 0 || in_process::own_pid() != parent) restart_in_child();
    return result;
}

}  // namespace sonde::lib
