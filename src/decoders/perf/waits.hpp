#pragma once

#include <array>
#include <set>

#include "decoders/perf/handover_log.hpp"
#include "decoders/perf/wake_log.hpp"
#include "os/clock.hpp"
#include "tracking/waits/held_blame.hpp"

namespace sonde::decoders {

/// Reads the stack of a thread that waits, from outside.
class WaitSource {
public:
    virtual ~WaitSource() = default;
    /// Nothing if the stack cannot be read now. Valid until the next call.
    virtual std::optional<tracking::RawStack> read(tracking::Moment moment,
                                                   const tracking::AddressSpace& space) = 0;
    /// When the thread was in the wait that `read` last found.
    virtual Nanoseconds read_at() const { return monotonic_now(); }
    /// What the thread waited for at that time.
    virtual tracking::WaitCause cause(tracking::Moment /*moment*/) { return {}; }
    /// How long it had been kept from a CPU in all by then.
    virtual Nanoseconds total_delay(tracking::Moment /*moment*/) { return 0; }
    /// How long it has been kept from a CPU since then, at least, before it got one at that moment.
    virtual Nanoseconds delay_until(tracking::Moment /*moment*/) { return 0; }
    /// What it waits for now, if it is still in that wait.
    virtual tracking::WaitCause examine(tracking::Moment /*moment*/) { return {}; }
    /// What the thread waits for now, without reading its stack.
    virtual tracking::WaitCause find_cause(tracking::Moment /*moment*/) { return {}; }
    /// Whether the stacks of the process get a runtime's frames by now.
    virtual bool has_runtime(uint32_t /*pid*/) { return false; }
    /// Whether a sleeping thread of the process can be queued for its runtime's lock without
    /// waking.
    virtual bool queues_sleepers(uint32_t /*pid*/) { return false; }
    /// Whether that has happened to the thread that `read` last found.
    virtual bool is_queued(tracking::Moment /*moment*/) { return false; }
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
    /// Culprits are learnt from `on_wake_up` from now on, and not by looking at locks.
    void expect_wake_ups() { has_wake_ups_ = true; }
    bool has_wake_ups() const { return has_wake_ups_; }
    /// The kernel's sample of a thread that is about to leave the CPU. If `is_thinned`, it was
    /// chosen at random among others that get no stack.
    void on_stack(tracking::Moment moment, const tracking::RawStack& stack,
                  const tracking::WaitCause& cause = {}, bool is_thinned = false);
    void on_wake_up(uint32_t tid, Nanoseconds time, WakeUp wake_up);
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
    static constexpr size_t kLengthRanges = 40;

    enum class State : uint8_t { kRunning, kWaiting, kReady };
    /// Why a wait has a stack.
    enum class Chance : uint8_t {
        kNone,    // all waits like it have one
        kPolled,  // it was blocked when a poll came
        kDrawn,   // it was chosen among all waits alike, however soon they end
    };
    /// A wait as it was read from outside.
    struct Reading {
        tracking::KeptStack stack;
        tracking::WaitCause cause;
        Nanoseconds time = 0;
        Chance chance = Chance::kPolled;
    };
    struct Thread {
        uint32_t pid = 0;
        uint32_t cpu = 0;
        State state = State::kRunning;
        /// When its state was last seen.
        Nanoseconds since = 0;
        std::optional<tracking::KeptStack> stack;
        /// When a stack was read from outside.
        Nanoseconds read_at = 0;
        Chance chance = Chance::kNone;
        /// The wait has been read since its process has a runtime.
        bool is_reread = false;
        /// Of a wait whose context switch has not been reported yet.
        std::optional<Reading> early_reading;
        tracking::OwnerTrail trail;
        /// When it was woken, or 0, and whom that showed it to have waited for.
        Nanoseconds woken_at = 0;
        std::vector<tracking::Blame> blame;
        /// Where wake-ups are reported: the wait's blame has been written up to this time, or 0.
        Nanoseconds blamed_until = 0;
        bool may_be_killed = false;
        /// Its wait is not for a lock whose owner can be read.
        bool lacks_owner = false;
        /// The last wait that a signal has ended.
        struct {
            Nanoseconds start = 0;
            Nanoseconds end = 0;
            Address futex = 0;
        } interrupted;
        /// The end of its last sample, or of the last wait that it has blamed on another thread.
        Nanoseconds active_at = 0;
        /// Where wake-ups are not reported: how much of the wait's end it spent ready to run.
        Nanoseconds final_delay = 0;
        /// And how much of `WaitSource::total_delay` is accounted for, once that has been read.
        std::optional<Nanoseconds> counted_delay;
        /// When a poll first failed to read it, as it does once the thread is ready to run.
        Nanoseconds missed_at = 0;

        // Time that no sample stands for yet.
        /// Of short waits with stacks: while blocked, and while ready to run.
        Nanoseconds short_waits = 0;
        Nanoseconds short_delays = 0;
        /// Of being ready to run, without a stack: once preempted, and once woken.
        Nanoseconds delay = 0;
        Nanoseconds delay_after_waits = 0;
        /// Of short waits without stacks. Each entry is for one range of lengths.
        std::array<Nanoseconds, kLengthRanges> unseen{};
        /// Positive for the entries with many waits that a poll could not read, as when the thread
        /// was woken and had no CPU yet. The waits that polls can read are no fair sample of those.
        std::array<int, kLengthRanges> elusiveness{};
        /// Of waits, and of delays, that no other can stand for.
        Nanoseconds unknown = 0;
        Nanoseconds unknown_delay = 0;
    };

    Thread& thread_at(tracking::Moment moment);
    void set_running(uint32_t tid, Thread& thread, Nanoseconds time);
    /// An index into `Thread::unseen`; nothing for waits too long to be sampled.
    std::optional<size_t> range_of(Nanoseconds length) const;
    void add_unseen(uint32_t tid, Thread& thread, Nanoseconds length, Nanoseconds time);
    /// The unseen time that the thread's present wait stands for.
    Nanoseconds take_unseen(Thread& thread, Nanoseconds length);
    /// How much of `others`, the unseen waits that the present one stands for, was spent ready to
    /// run. The scheduler's count tells, where wake-ups do not.
    Nanoseconds take_unseen_delay(uint32_t tid, Thread& thread, Nanoseconds others);
    /// Returns how many waits like it this one stands for; 0 if others stand for it.
    double account(uint32_t tid, Thread& thread, Nanoseconds time, bool goes_on);
    void write_part(uint32_t tid, Thread& thread, tracking::Weight part, Nanoseconds end);
    void write_unseen(uint32_t tid, Thread& thread, Nanoseconds kept, Nanoseconds time);
    void write_unknown(uint32_t tid, Thread& thread, Nanoseconds least, Nanoseconds time);
    void write(uint32_t tid, Thread& thread, const tracking::RawStack& stack,
               tracking::Weight weight, Nanoseconds time);

    // In waits_reading.cpp.
    std::optional<Reading> read(uint32_t tid, const Thread& thread);
    void adopt(uint32_t tid, Thread& thread, Reading reading);
    void read_stacks(Nanoseconds gap);
    /// For a wait that may have begun before its runtime could be read.
    void add_late_frames(uint32_t tid, Thread& thread);
    /// Starts or stops following a thread whose wait has just got a stack.
    void note_sleeper(uint32_t tid, const Thread& thread);
    /// Splits the waits that have turned into waits for a runtime's lock within the last `gap`.
    void follow_sleepers(Nanoseconds gap);
    /// Watches one thread closely for a moment, to read a wait as soon as it begins.
    void draw_elusive_wait();

    // In waits_blame.cpp.
    void follow_owners();
    void blame_ended_wait(tracking::Moment moment, Thread& thread, double scale);
    /// For a wait that goes on, and that nobody may ever end, as in a deadlock.
    void blame_owners(tracking::Moment moment, Thread& thread);
    /// The same where wake-ups are reported.
    std::vector<tracking::Blame> take_turns_so_far(tracking::Moment moment, Thread& thread);

    tracking::Tracker& tracker_;
    Nanoseconds interval_;
    WaitSource* source_;
    HashMap<uint32_t, Thread> threads_;
    /// The threads that wait without a whole stack, or for a lock that has not been looked at.
    boost::unordered_flat_set<uint32_t> unread_;
    /// Those that wait for a lock whose owner can be read.
    boost::unordered_flat_set<uint32_t> locked_out_;
    /// Those that can be queued as they sleep, each with whether `source_` has read its wait.
    HashMap<uint32_t, bool> sleepers_;
    /// Those that have elusive waits, which take turns from `last_watched_` on.
    std::set<uint32_t> elusive_;
    uint32_t last_watched_ = 0;
    Nanoseconds next_watch_ = 0;
    bool has_wake_ups_ = false;
    WakeLog wake_log_;
    /// Kept only where wake-ups are not reported.
    HandoverLog handovers_;
    tracking::HeldBlame held_blame_{tracker_};
    Nanoseconds last_poll_ = 0;
    Nanoseconds next_writing_ = 0;
};

}  // namespace sonde::decoders
