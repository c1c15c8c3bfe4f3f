#pragma once

#include <ucontext.h>
#include <unistd.h>

#include "debugger/debugger.hpp"
#include "fake_clock.hpp"
#include "in_process/walking/context.hpp"
#include "support.hpp"

namespace sonde::test {

/// A Debugger with one thread that computes on a virtual clock. Its memory and mappings are this
/// process's own, and it always stops at the place that `getcontext` has saved in `context`.
class VirtualProcess final : public debugger::Debugger {
public:
    using ThreadId = debugger::ThreadId;

    const Clock& clock() const override { return time; }
    void follow(uint32_t /*pid*/, bool /*is_old*/) override {}
    std::vector<debugger::Birth> births() override {
        if (std::exchange(is_reported_, true)) return {};
        return {{.id = id_, .is_old = true}};
    }
    void forget(ThreadId /*id*/) override {}
    std::optional<debugger::Activity> activity(ThreadId /*id*/) override {
        return debugger::Activity{.cpu = time.elapsed(), .timeslices = 1};
    }
    std::optional<os::TaskStatus> status(ThreadId /*id*/) override {
        return os::TaskStatus{
            .name = "virtual", .state = os::TaskStatus::State::kRunning, .image = 1};
    }
    bool shares_our_cpu(const os::TaskStatus& /*status*/) override { return false; }

    Result<> request_stop(ThreadId /*id*/) override {
        is_stopping_ = true;
        return {};
    }
    bool is_stopping(ThreadId /*id*/) const override { return is_stopping_; }
    size_t stopping_count() const override { return is_stopping_ ? 1 : 0; }
    std::optional<debugger::Stop> next_stop() override {
        if (!std::exchange(is_stopping_, false)) return std::nullopt;
        return debugger::Stop{id_, debugger::Position{in_process::read_registers(context)}};
    }
    void resume(const debugger::Stop& /*stop*/) override {}
    std::optional<debugger::Position> peek(ThreadId /*id*/) override { return std::nullopt; }

    // Through the kernel, since the sanitizers forbid reading a whole stack.
    Bytes read(ThreadId /*id*/, Address start, std::span<uint8_t> buffer) override {
        ssize_t size =
            ::pread(memory_.descriptor(), buffer.data(), buffer.size(), static_cast<off_t>(start));
        return buffer.first(static_cast<size_t>(std::max<ssize_t>(size, 0)));
    }
    bool is_mapped(ThreadId /*id*/, const tracking::MappedFile& /*file*/) override { return true; }
    void wait(int /*wake*/, Nanoseconds timeout) override {
        time.sleep(std::max<Nanoseconds>(timeout, 0) + lateness);
        on_time_passed();
    }
    std::vector<std::string> take_warnings() override { return {}; }

    FakeClock time;
    ucontext_t context{};
    /// How much longer than it was asked to each wait takes, as on a busy machine.
    Nanoseconds lateness = 0;
    std::function<void()> on_time_passed = [] {};

private:
    ThreadId id_{static_cast<uint32_t>(::getpid()), static_cast<uint32_t>(::getpid())};
    File memory_ = must(File::open("/proc/self/mem"));
    bool is_reported_ = false;
    bool is_stopping_ = false;
};

}  // namespace sonde::test
