#pragma once

#include "runtimes/python/interleave.hpp"
#include "runtimes/read_ahead.hpp"

namespace sonde::runtimes::python {

/// One running Python. It reads a function's names together with the stack that has it, so nothing
/// that it decodes can be stale.
class PythonRuntime final : public Runtime {
public:
    /// `runtime` is the address of _PyRuntime.
    PythonRuntime(const Layout& layout, Address runtime, Interleaver::Options options);

    bool capture(Memory& memory, const NativeThread& thread) override;
    MixedStack decode(Memory& memory, std::span<const NativeFrame> natives, journal::WalkEnd end,
                      bool is_waiting) override;
    CapturePlan plan() const override;

    bool runs_in(std::span<const NativeFrame> natives) const override {
        return interleaver_.runs_python(natives);
    }
    std::span<const tracking::MixedFrame> frames_of_other_threads() const override {
        return {&no_frame_, mode_ == Mode::kOnly ? 1U : 0U};
    }
    void capture_each_thread(Memory& memory, const std::function<void(Address)>& captured) override;
    void forget_thread(uint32_t tid) override;

private:
    struct Capture {
        NativeThread thread;
        ThreadState state;
        Stack stack;
        /// Set for one of asyncio's tasks.
        std::optional<LogicalThread> task;
        bool has_several_interpreters = false;
        Collecting collecting = Collecting::kNobody;
        bool waits_for_gil = false;
        bool holds_gil = false;
    };

    bool capture_from(Memory& memory, const NativeThread& thread);
    void read_interpreter(Memory& memory);
    tracking::MixedFrame name_frame(Memory& memory, Frame& frame);

    Layout layout_;
    Address runtime_;
    Mode mode_;
    Threads threads_{layout_, runtime_};
    CodeCache codes_{layout_};
    Interleaver interleaver_;
    ReadAhead read_ahead_;
    /// By tid, what the thread's last capture has read.
    HashMap<uint32_t, std::vector<Address>> last_reads_;
    tracking::MixedFrame no_frame_ = frame_named("[no Python frame]");
    tracking::MixedFrame unknown_frame_ = frame_named("[unknown Python frame]");
    Capture capture_;
};

}  // namespace sonde::runtimes::python
