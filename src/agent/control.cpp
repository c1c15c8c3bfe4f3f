#include "agent/control.hpp"

#include <cxxabi.h>
#include <pthread.h>

#include <cerrno>

#include "agent/dump_signal.hpp"
#include "agent/heap.hpp"
#include "agent/markers.hpp"
#include "agent/worker.hpp"
#include "engines/local/label_clock.hpp"
#include "engines/local/threads.hpp"
#include "engines/signal/engine.hpp"

namespace sonde::agent {
namespace {

namespace local = engines::local;
using Passing = Session::Passing;

/// No fork waits for it: the child makes a new one, and uses nothing that it guarded.
constinit pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/// Not null from a start until a stop.
constinit std::atomic<Settings*> running = nullptr;
/// The process that `running` is for. A vfork child, or one made by a raw clone, is not it.
constinit std::atomic<uint32_t> owner = 0;
constinit std::atomic<bool> registers_threads = false;
constinit bool watches_forks = false;
SONDE_THREAD_LOCAL bool restarts_late = false;

/// A thread that was cancelled in here would leave the worker with a dangling request.
class Lock {
public:
    Lock() noexcept { acquire(); }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { give_up(); }

    static void acquire() noexcept {
        int before = 0;
        ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
        ::pthread_mutex_lock(&mutex);
        cancel_state = before;
    }
    static void give_up() noexcept {
        int before = cancel_state;
        ::pthread_mutex_unlock(&mutex);
        ::pthread_setcancelstate(before, nullptr);
    }

private:
    static constinit inline int cancel_state = 0;
};

Result<> check_running() {
    if (running != nullptr && owner == local::own_pid()) return {};
    return Error{"the profiler is not running", SONDE_ERROR_STATE};
}

void relaunch() noexcept {
    engines::heap::Ignoring own;
    const Settings* settings = running;
    if (settings == nullptr) return;
    sample_heap(settings);
    try {
        // There is nobody to tell of a failure. The next call of the API will.
        if (worker::launch(*settings, Passing::kYes)) return;
    } catch (const std::exception&) {
        errno = ENOMEM;
    }
    sample_heap(nullptr);
}

void reset_in_child() noexcept {
    int saved = errno;
    mutex = PTHREAD_MUTEX_INITIALIZER;
    worker::forget();
    local::reset_slots_after_fork();
    local::LabelClock::stop();
    engines::signal::SignalEngine::reset_after_fork();
    reset_markers_after_fork();
    take_dump_request();
    reset_heap_after_fork();
    // Until there is a worker, a sample would wait for one in vain.
    sample_heap(nullptr);
    owner = local::own_pid();
    // Kept where a leak checker can see it.
    static constinit std::atomic<Settings*> parents = nullptr;
    if (Settings* settings = running; settings != nullptr && !settings->follows_forks)
        parents = running.exchange(nullptr);
    errno = saved;
}

void restart_in_child() noexcept {
    int saved = errno;
    if (!restarts_late) relaunch();
    errno = saved;
}

[[gnu::constructor(101)]] void watch_forks() { ::pthread_atfork(nullptr, nullptr, reset_in_child); }

/// After the host's own destructors and exit handlers, so that those are sampled too.
[[gnu::destructor(101)]] void finish_at_exit() {
    auto finish = [](void* /*unused*/) {
        sample_heap(nullptr);
        worker::hold(Passing::kNo);
    };
    // What other libraries' destructors free is no leak. A handler that is added now runs after
    // them. Only a library that is never unloaded may leave one behind.
    if (!has_allocation_functions() || abi::__cxa_atexit(finish, nullptr, nullptr) != 0)
        finish(nullptr);
}

}  // namespace

Result<> start(Settings settings) {
    Lock lock;
    if (running != nullptr) return Error{"the profiler is running already", SONDE_ERROR_STATE};
    auto kept = std::make_unique<Settings>(std::move(settings));
    // Only now that something has been allocated: the allocator's own handlers must run before it.
    if (!std::exchange(watches_forks, true)) ::pthread_atfork(nullptr, nullptr, restart_in_child);
    SONDE_TRY(prepare_heap(*kept));
    if (kept->dump_signal != 0)
        SONDE_TRY(with_status(SONDE_ERROR_SYSTEM, listen_for_dumps(kept->dump_signal)));
    SONDE_TRY(worker::launch(*kept, Passing::kNo));
    if (!worker::call([](Session& /*session*/) { return Result<>(); }))
        return worker::join(Passing::kYes);
    registers_threads =
        kept->threads_register && kept->samples_cpu && kept->engine != SONDE_ENGINE_PERF;
    owner = local::own_pid();
    running = kept.release();
    sample_heap(running);
    return {};
}

Result<> stop() {
    Lock lock;
    SONDE_TRY(check_running());
    std::unique_ptr<Settings> settings(running.exchange(nullptr));
    registers_threads = false;
    sample_heap(nullptr);
    Result<> joined = worker::join(Passing::kNo);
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
    SONDE_TRY(check_running());
    Settings* settings = running;
    if (paused) sample_heap(nullptr);
    Result<> changed = worker::call([&](Session& session) -> Result<> {
        SONDE_TRY(session.set_paused(paused));
        settings->paused = paused;
        return {};
    });
    if (changed) sample_heap(settings);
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

bool wants_threads_registered() noexcept { return registers_threads; }

Parking::Parking() noexcept {
    if (running == nullptr || owner != local::own_pid()) return;
    int saved = errno;
    Lock::acquire();
    is_parked_ = true;
    try {
        if (running != nullptr) std::ignore = worker::join(Passing::kYes);
    } catch (const std::exception&) {
        errno = ENOMEM;
    }
    errno = saved;
}

Parking::~Parking() {
    if (!is_parked_) return;
    int saved = errno;
    relaunch();
    Lock::give_up();
    errno = saved;
}

int with_late_restart(const std::function<int()>& forks) {
    uint32_t parent = local::own_pid();
    restarts_late = true;
    int result = forks();
    restarts_late = false;
    // The pid alone cannot tell: the first process of a new namespace may fork another such.
    if (result == 0 || local::own_pid() != parent) restart_in_child();
    return result;
}

}  // namespace sonde::agent
