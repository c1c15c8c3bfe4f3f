// The calls of push.h.
#include <cstring>

#include "lib/push/pusher.hpp"
#include "lib/push/sandbox.hpp"

namespace sonde::push_library {
namespace {

struct State {
    std::mutex lock;
    std::unique_ptr<Pusher> pusher;
};
/// It is never destroyed, and a forked child abandons it.
alignas(State) std::array<std::byte, sizeof(State)> state_storage;
State* const kState = new (state_storage.data()) State;

thread_local std::array<char, 512> last_error{};

template <class Body>
sonde_status guarded(Body body) noexcept {
    auto report = [](int status, std::string_view message) {
        last_error[message.copy(last_error.data(), last_error.size() - 1)] = 0;
        return static_cast<sonde_status>(status);
    };
    try {
        std::scoped_lock held(kState->lock);
        Result<> result = body();
        return result ? SONDE_OK : report(result.error().code, result.error().message);
    } catch (const std::bad_alloc&) {
        return report(SONDE_ERROR_MEMORY, "no memory");
    } catch (const std::exception&) {
        return report(SONDE_ERROR_SYSTEM, "cannot start a thread");
    }
}

Result<sonde_push_options> read_options(const sonde_push_options* given) {
    constexpr size_t kFirstSize = offsetof(sonde_push_options, keep_journal);
    constexpr size_t kLargestSize = 4096;
    if (given == nullptr || given->size < kFirstSize || given->size > kLargestSize ||
        given->write_profile == nullptr)
        return Error{"begin with sonde_push_default_options()", SONDE_ERROR_ARGUMENT};
    sonde_push_options options{};
    size_t known = std::min<size_t>(given->size, sizeof options);
    std::memcpy(&options, given, known);
    Bytes later = Bytes(reinterpret_cast<const uint8_t*>(given), given->size).subspan(known);
    if (given->reserved != 0 || std::ranges::any_of(later, [](uint8_t byte) { return byte != 0; }))
        return Error{"an option is set that only a later libsonde-push knows",
                     SONDE_ERROR_ARGUMENT};
    return options;
}

}  // namespace
}  // namespace sonde::push_library

using namespace sonde;
using namespace sonde::push_library;

sonde_status sonde_push_start(const sonde_push_options* options) {
    return guarded([&]() -> Result<> {
        SONDE_ASSIGN(sonde_push_options known, read_options(options));
        if (kState->pusher) return Error{"the pusher is running already", SONDE_ERROR_STATE};
        sandbox::learn();
        SONDE_ASSIGN(kState->pusher, Pusher::start(known));
        // Register only now, so that our handler runs before the exit handlers of the TLS library.
        static bool is_watching = false;
        if (!std::exchange(is_watching, true))
            watch_process([] { sonde_push_stop(1); }, [] { new (kState) State; });
        return {};
    });
}

sonde_status sonde_push_stop(double seconds) {
    constexpr double kLongestWait = 86400;
    return guarded([&]() -> Result<> {
        if (!(seconds >= 0)) return Error{"the time must not be negative", SONDE_ERROR_ARGUMENT};
        if (!kState->pusher) return Error{"the pusher is not running", SONDE_ERROR_STATE};
        return std::exchange(kState->pusher, nullptr)
            ->stop(static_cast<Nanoseconds>(std::min(seconds, kLongestWait) * kSecond));
    });
}

/// For libsonde, around a call of the host's that other threads would make fail. It is no part of
/// the API. Returns whether it has ended or started the threads.
extern "C" SONDE_API int sonde_push_set_absent(int is_absent) {
    bool has_changed = false;
    guarded([&]() -> Result<> {
        Pusher* pusher = kState->pusher.get();
        has_changed = pusher != nullptr && pusher->has_threads() == (is_absent != 0);
        if (!has_changed) return {};
        if (is_absent == 0) return pusher->start_threads();
        pusher->join();
        return {};
    });
    return has_changed ? 1 : 0;
}

/// For libsonde, before the host installs a seccomp filter. It is no part of the API. If the filter
/// could kill the pusher, this pushes the last profile and stops, as at exit.
extern "C" SONDE_API void sonde_push_before_filter(const uint64_t* forbidden, int binds_pusher) {
    guarded([&]() -> Result<> {
        sandbox::learn(forbidden);
        Result<> admitted = sandbox::admit_threads();
        if (!kState->pusher || binds_pusher == 0 || admitted) return {};
        kState->pusher->note("pushing ends, since " + admitted.error().message);
        return std::exchange(kState->pusher, nullptr)->stop(kSecond);
    });
}

const char* sonde_push_last_error() { return last_error.data(); }
