#include "lib/preload/runtimes_linux.hpp"

#include "in_process/walking/held_reader.hpp"
#include "os/clock.hpp"
#include "os/environment.hpp"
#include "runtimes/python/python.hpp"
#include "runtimes/ruby/ruby.hpp"
#include "sampling/held_threads.hpp"

namespace sonde::preload {
namespace {

using runtimes::Mode;

constinit Mode python_mode = Mode::kOff;
constinit Mode ruby_mode = Mode::kOff;

runtimes::RuntimeKinds runtime_kinds() {
    runtimes::RuntimeKinds kinds;
    if (ruby_mode != Mode::kOff) kinds.push_back(runtimes::ruby::runtime_kind({ruby_mode}));
    if (python_mode != Mode::kOff) kinds.push_back(runtimes::python::runtime_kind(python_mode));
    return kinds;
}

class OwnMemory final : public os::MemoryReader {
public:
    Bytes read(os::ThreadId /*id*/, Address start, std::span<uint8_t> buffer) override {
        return in_process::read_safely(start, buffer);
    }
};

class RuntimeReader final : public in_process::HeldReader {
public:
    RuntimeReader(tracking::Tracker& tracker, uint32_t pid)
        : pid_(pid), held_(runtime_kinds(), memory_, tracker, real_clock()) {}

    bool has_runtime(const tracking::AddressSpace& space) override {
        // A program that has not started its runtime by then may never do so.
        constexpr Nanoseconds kUsualStart = kSecond;
        return held_.has_runtime({pid_, pid_}, space) &&
               (held_.runtimes().of(pid_) != nullptr || monotonic_now() < start_ + kUsualStart);
    }

    uint32_t add_frames(in_process::Exchange& exchange, const in_process::Walked& walked,
                        tracking::Moment moment, tracking::RawStack& stack) override {
        in_process::Workspace& space = exchange.workspaces[walked.place];
        const runtimes::LogicalThread* logical = held_.add_frames(
            {{pid_, moment.tid}, space.held_registers}, [&] { return space.hold == walked.hold; },
            stack);
        uint32_t hold = walked.hold;
        space.hold.compare_exchange_strong(hold, 0);
        return logical != nullptr ? held_.runtimes().tid_for(moment, *logical) : moment.tid;
    }

private:
    uint32_t pid_;
    Nanoseconds start_ = monotonic_now();
    OwnMemory memory_;
    sampling::HeldThreads held_;
};

}  // namespace

void show_runtimes() {
    python_mode = runtimes::mode_named(environment_variable("SONDE_PYTHON")).value_or(Mode::kOff);
    ruby_mode = runtimes::mode_named(environment_variable("SONDE_RUBY")).value_or(Mode::kOff);
    in_process::make_held_reader = [](tracking::Tracker& tracker,
                                      uint32_t pid) -> std::unique_ptr<in_process::HeldReader> {
        return std::make_unique<RuntimeReader>(tracker, pid);
    };
}

}  // namespace sonde::preload
