#pragma once

#include <array>

#include "tracking/tracker.hpp"

namespace sonde::decoders {

/// Reads the stack of a thread that waits, from outside.
class WaitSource {
public:
    virtual ~WaitSource() = default;
    /// Nothing if the stack cannot be read now. Valid until the next call.
    virtual std::optional<tracking::RawStack> read(tracking::Moment moment,
                                                   const tracking::AddressSpace& space) = 0;
    virtual void forget(tracking::Moment moment) = 0;
};

/// Turns context switches into samples of waiting. The switches give each wait's length. A wait's
/// stack comes with its switch where the kernel may be sampled, and is otherwise read during the
/// wait. Calls must come in time order.
///
/// Most short waits end before their stacks can be read, and the shorter a wait is, the less its
/// time is likely to be seen. So a wait that is seen stands only for unseen ones of a similar
/// length.
class Waits {
public:
    Waits(tracking::Tracker& tracker, Nanoseconds interval, WaitSource* source)
        : tracker_(tracker), interval_(interval), source_(source) {}

    /// A thread that is older than the recording. It counts as waiting until it is seen running.
    void add_old(tracking::Moment moment);
    /// The kernel's sample of a thread that is about to leave the CPU.
    void on_stack(tracking::Moment moment, const tracking::RawStack& stack);
    void on_switch_out(tracking::Moment moment, bool preempted, uint32_t cpu);
    void on_switch_in(tracking::Moment moment);
    /// Where nobody calls `poll`: writes a thread's time without a stack once it runs again.
    void write_unseen(tracking::Moment moment);
    /// For a sample on the CPU: the time that the thread has been kept from one, since its last
    /// sample or wait.
    Nanoseconds take_delay(tracking::Moment moment);
    void on_exit(tracking::Moment moment);
    /// Switches are reported from now on, so no thread's state is known.
    void on_start(Nanoseconds time);
    /// The same after switches have been lost. Until then, each thread may have waited anywhere.
    void on_loss(Nanoseconds time);

    /// All switches up to `time` must have been reported. Writes the waits that have grown long,
    /// and reads the stacks that are lacking.
    void poll(Nanoseconds time);
    /// Writes all waiting up to `time`, because the recording or one of its periods ends.
    void finish(Nanoseconds time);

private:
    enum class State : uint8_t { kRunning, kWaiting, kReady };
    struct Thread {
        uint32_t pid = 0;
        uint32_t cpu = 0;
        State state = State::kRunning;
        /// When its state was last seen.
        Nanoseconds since = 0;
        std::optional<tracking::KeptStack> stack;
        /// When a stack was read from outside.
        Nanoseconds read_at = 0;
        /// The wait had no stack until a poll happened to find it.
        bool was_found = false;
        /// When a poll first failed to read it, as it does once the thread is ready to run.
        Nanoseconds missed_at = 0;

        // Time that no sample stands for yet.
        /// Of short waits with stacks.
        Nanoseconds short_waits = 0;
        /// Of being ready to run.
        Nanoseconds delay = 0;
        /// Of short waits without stacks. Each entry is for one range of lengths.
        std::array<Nanoseconds, 40> unseen{};
        /// Of waits that no other can stand for.
        Nanoseconds unknown = 0;
    };

    Thread& thread_at(tracking::Moment moment);
    void set_running(uint32_t tid, Thread& thread, Nanoseconds time);
    Nanoseconds* unseen_like(Thread& thread, Nanoseconds length) const;
    void account(uint32_t tid, Thread& thread, Nanoseconds time);
    void write_unseen(uint32_t tid, Thread& thread, Nanoseconds kept, Nanoseconds time);
    void write_unknown(uint32_t tid, Thread& thread, Nanoseconds least, Nanoseconds time);
    void write(uint32_t tid, const Thread& thread, const tracking::RawStack& stack,
               Nanoseconds waited, Nanoseconds time);
    void read_stacks();

    tracking::Tracker& tracker_;
    Nanoseconds interval_;
    WaitSource* source_;
    HashMap<uint32_t, Thread> threads_;
    /// The threads that wait without a whole stack.
    boost::unordered_flat_set<uint32_t> unread_;
    Nanoseconds last_poll_ = 0;
    Nanoseconds next_writing_ = 0;
};

}  // namespace sonde::decoders
