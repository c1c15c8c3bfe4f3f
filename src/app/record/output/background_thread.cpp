#include <atomic>
#include <thread>

#include "app/record/output/background.hpp"
#include "in_process/state/process.hpp"

namespace sonde::record {

struct Background::State {
    std::thread thread;
    std::atomic<bool> is_asked_to_stop = false;
    std::atomic<bool> is_done = false;
    std::string result;
    bool has_failed = false;
};

Result<Background> Background::compute(const Computation& work) {
    auto state = std::make_shared<State>();
    try {
        state->thread = std::thread([&shared = *state, work] {
            try {
                shared.result = work([&] { return !shared.is_asked_to_stop; });
            } catch (const std::exception&) {
                shared.has_failed = true;
            }
            shared.is_done = true;
        });
    } catch (const std::system_error& error) {
        return fail("cannot start a thread: {}", error.what());
    }
    Background background;
    background.state_ = std::move(state);
    return background;
}

bool Background::is_done() { return state_->is_done; }

Result<std::string> Background::finish() {
    std::shared_ptr<State> state = std::move(state_);
    state->is_asked_to_stop = true;
    state->thread.join();
    return state->has_failed ? fail("out of memory")
                             : Result<std::string>(std::move(state->result));
}

Nanoseconds Background::total_cpu_time() { return in_process::process_cpu_time(); }

}  // namespace sonde::record
