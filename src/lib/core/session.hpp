#pragma once

#include <functional>

#include "heap/engine.hpp"
#include "lib/core/output/interim_names.hpp"
#include "lib/core/output/output_files.hpp"
#include "lib/core/output/writer.hpp"
#include "lib/core/sampling.hpp"
#include "session/schedule.hpp"

namespace sonde::lib {

/// A profile that the writer thread is making for a caller.
struct Dump {
    session::Encoding encoding;
    MemoryOutput output;
    Result<> status;
    /// Not 0 once the other members may be read.
    in_process::Bell done;
};

/// The library's driver of a session: all that happens between a start and a stop. It lives on the
/// worker thread, and has periods finished on the writer thread.
class Session final : private journal::EventSink {
public:
    /// Why a session begins or ends.
    enum class Boundary : bool {
        kRegular,     // the host has started or stopped it, or exits
        kIncidental,  // a fork, an exec or a restart of its threads: no samples then mean no file
    };

    Session(const Settings& settings, OutputFiles& output_files, const Clock& clock,
            Boundary boundary)
        : settings_(settings),
          output_files_(output_files),
          schedule_(clock, settings.rotation, settings.rotation_origin),
          is_paused_(settings.paused),
          owes_file_(boundary == Boundary::kRegular) {}
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session() override = default;

    Result<> start();
    /// Does what is due, and returns when it wants the next call.
    Nanoseconds tick();
    /// Whether the host has no thread left, or the command that it served has gone.
    bool is_abandoned() const { return is_abandoned_; }

    Result<> set_paused(bool paused);
    Result<> set_rate(double rate) { return sampling_->set_rate(rate); }
    sonde_stats stats();
    Result<> begin_dump(std::shared_ptr<Dump> dump, bool resets);
    /// As sonde_keep_journal, with an absolute pattern or an empty one.
    Result<> keep_journal(const std::string& pattern);

    /// Halts, and writes the period's file. Gives the first failure to write one since the start.
    Result<> close(Boundary boundary, Durability durability);
    /// Closes, and leaves in `OutputFiles::handover` what a session that follows needs to go on
    /// from here.
    Result<> hand_over();
    /// Goes on after `close`, as when an exec has failed.
    void reopen();
    void note(std::string text) { write(journal::NoteEvent{std::move(text)}); }

private:
    void write(const journal::Event& event) override;
    void drain();
    void flush();
    void begin_period();
    /// Call it once the first events are in a new journal.
    void begin_journal();
    /// Adds the losses of a journal that is about to be replaced to the statistics.
    void count_dropped();
    void begin_heap_period();
    /// A warning if the process has far more memory than the heap samples show; otherwise empty.
    std::string unseen_memory();
    /// Flushes all samples, and returns the events that end the period.
    std::vector<journal::Event> flush_period();
    /// The journal so far, followed by `tail`.
    session::Period snapshot(std::span<const journal::Event> tail);
    /// Leaves the session without a journal.
    session::Period end_period();
    /// Starts a new journal, and returns the period that has ended. Nothing changes if it fails.
    Result<session::Period> turn_period();
    void rotate();
    void store(const session::Period& period, Durability durability) noexcept;
    /// Keeps a journal that is nearly full from dropping samples.
    void make_space();
    Result<> condense_journal();
    /// Copies the journal into an empty one, and goes on there.
    Result<> move_journal(Result<std::shared_ptr<session::Journal>> empty);
    /// Replaces the journal with one that has its events.
    void go_on_in(std::shared_ptr<session::Journal> copy);
    void name_new_addresses();

    const Settings& settings_;
    OutputFiles& output_files_;
    session::PeriodSchedule schedule_;
    /// Null while closed.
    std::shared_ptr<session::Journal> journal_;
    std::optional<Sampling> sampling_;
    std::optional<heap::HeapEngine> heap_;
    InterimNames interim_names_;
    /// `make_space` is due once the journal has less than this left.
    uint64_t least_space_ = 0;
    bool is_paused_;
    bool has_told_of_unseen_memory_ = false;
    bool owes_file_;
    bool is_abandoned_ = false;
    Nanoseconds next_flush_ = 0;
    Nanoseconds flushed_cpu_time_ = 0;
    Nanoseconds library_time_at_start_ = 0;
    sonde_stats counts_{};
    /// These belong to the writer thread while it is busy.
    Names names_;
    Result<> stored_;
    std::atomic<uint64_t> files_written_ = 0;
    std::atomic<uint64_t> files_failed_ = 0;
    /// Last, so that its job ends before anything that the job uses.
    Writer writer_;
};

}  // namespace sonde::lib
