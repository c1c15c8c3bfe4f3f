#include "lib/core/worker.hpp"

#include "lib/core/heap.hpp"
#include "lib/core/host/own_thread.hpp"
#include "lib/core/host/sandbox.hpp"
#include "os/clock.hpp"

namespace sonde::lib::worker {
namespace {

using Boundary = Session::Boundary;

struct Call {
    const std::function<Result<>(Session&)>& request;
    Result<> result;
};

/// The process whose worker is there to answer; 0 once that has gone.
constinit std::atomic<uint32_t> serving = 0;
constinit in_process::Requests requests;
constinit std::atomic<Call*> pending = nullptr;
constinit std::atomic<int> holds = 0;
constinit std::atomic<Boundary> held_for = Boundary::kIncidental;
/// These are not atomic: `serving` and `requests` order the accesses of the host and the worker.
constinit const Settings* settings = nullptr;
constinit Boundary origin = Boundary::kRegular;
constinit bool is_done = false;
constinit Error* failure = nullptr;
/// It survives a session that is only restarted.
constinit OutputFiles* output_files = nullptr;
constinit std::atomic<bool> is_launched = false;

void run_session() {
    // A child that is about to exec need not start at all.
    while (pending == nullptr) {
        uint32_t seen = in_process::doorbell.value();
        uint32_t ticket = requests.latest();
        if (holds == 0 || pending != nullptr) break;
        requests.answer(ticket);
        in_process::doorbell.wait(seen, in_process::kForever);
    }

    await_own_thread(Role::kKeeper);
    if (output_files == nullptr) output_files = new OutputFiles(*settings, real_clock());
    Session session(*settings, *output_files, real_clock(), origin);
    if (Result<> started = session.start(); !started) {
        failure = new Error(started.error());
        return;
    }
    for (bool is_held = false; !session.is_abandoned();) {
        uint32_t seen = in_process::doorbell.value();
        uint32_t ticket = requests.latest();
        if (Call* call = pending) {
            call->result = call->request(session);
            pending = nullptr;
            if (is_done) return;
        }
        if (holds > 0) {
            // No fsync: the kernel writes the file after we have gone, and an exit should not wait
            // for the disk.
            std::ignore = session.close(held_for, Durability::kCache);
            is_held = true;
        } else if (std::exchange(is_held, false)) {
            session.reopen();
        }
        requests.answer(ticket);
        Nanoseconds next = session.tick();
        if (!session.is_abandoned()) in_process::doorbell.wait(seen, next);
    }
    std::ignore = session.close(Boundary::kRegular, Durability::kCache);
    end_as_host_did();
}

void sign_off() noexcept {
    serving = 0;
    requests.answer(requests.latest());
    wake_own_threads();
}

void work(void* /*unused*/) {
    try {
        if (Result<> ran = with_status(SONDE_ERROR_SYSTEM, run_isolated(run_session)); !ran)
            failure = new Error(ran.error());
    } catch (const std::exception&) {
        // Sampling has stopped, and the journal is left as a crash would leave it.
        failure = new (std::nothrow) Error{"no memory", SONDE_ERROR_MEMORY};
    }
    // No other worker will follow.
    if (!is_done) sample_heap(nullptr);
    sign_off();
}

void keep(void* /*unused*/) {
    rest_until([] { return is_launched && serving == 0; });
    join_own_thread(Role::kWorker);
}

}  // namespace

Result<> launch(const Settings& wanted, Boundary boundary) {
    if (boundary == Boundary::kRegular) delete std::exchange(output_files, nullptr);
    SONDE_TRY(with_status(SONDE_ERROR_SYSTEM, sandbox::admit_own_threads()));
    if (boundary == Boundary::kRegular && wanted.has_series()) Writer::prepare();
    settings = &wanted;
    origin = boundary;
    is_done = false;
    is_launched = false;
    // Start both threads from this host thread, since starting a thread allocates from the host's
    // heap.
    SONDE_TRY(with_status(SONDE_ERROR_SYSTEM, start_own_thread(Role::kKeeper, keep, nullptr)));
    serving = in_process::own_pid();
    Result<> started = start_own_thread(Role::kWorker, work, nullptr);
    is_launched = true;
    // The worker may have ended already.
    if (serving == 0) wake_own_threads();

    if (started) return {};
    sign_off();
    join_own_thread(Role::kKeeper);
    return with_status(SONDE_ERROR_SYSTEM, started.error());
}

Result<> call(const std::function<Result<>(Session&)>& request) {
    Call mine{request};
    pending = &mine;
    uint32_t ticket = requests.ask();
    if (serving == in_process::own_pid()) requests.await(ticket, in_process::kForever);
    if (pending.exchange(nullptr) == nullptr) return std::move(mine.result);
    return failure != nullptr ? within("the profiler has stopped", *failure)
                              : Error{"the profiler has stopped", SONDE_ERROR_STATE};
}

Result<> join(Boundary boundary) {
    Result<> closed = call([&](Session& session) {
        is_done = true;
        return boundary == Boundary::kIncidental ? session.hand_over()
                                                 : session.close(boundary, Durability::kSynced);
    });
    join_own_thread(Role::kKeeper);
    if (failure != nullptr) closed = std::move(*failure);
    delete std::exchange(failure, nullptr);
    return closed;
}

bool hold(Boundary boundary) noexcept {
    constexpr Nanoseconds kPatience = 2 * kSecond;
    if (serving == 0 || serving != in_process::own_pid()) return false;
    held_for = boundary;
    holds++;
    uint32_t ticket = requests.ask();
    // Keep waiting while the library makes progress. An idle worker uses far less CPU time than
    // this threshold.
    for (Nanoseconds before = -kSecond, now = 0;
         serving != 0 && (now = library_cpu_time()) - before > 10 * kMillisecond; before = now) {
        if (requests.await(ticket, monotonic_now() + kPatience)) break;
    }
    return true;
}

void release() noexcept {
    holds--;
    // Wait for the worker to resume, so that what follows is sampled.
    uint32_t ticket = requests.ask();
    if (serving != 0) requests.await(ticket, monotonic_now() + 100 * kMillisecond);
}

void forget() noexcept {
    output_files = nullptr;
    serving = 0;
    pending = nullptr;
    holds = 0;
    failure = nullptr;
    forget_own_threads();
}

}  // namespace sonde::lib::worker
