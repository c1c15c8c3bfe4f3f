#pragma once

#include <functional>

#include "heap/engine.hpp"
#include "lib/core/output/interim_names.hpp"
#include "lib/core/output/output_files.hpp"
#include "lib/core/output/period.hpp"
#include "lib/core/output/writer.hpp"
#include "lib/core/sampling.hpp"

namespace sonde::lib {

/// A profile that the writer thread is making for a caller.
struct Dump {
    Encoding encoding;
    MemoryOutput output;
    Result<> status;
    /// Not 0 once the rest may be read.
    in_process::Bell done;
};

/// All that happens between a start and a stop. It lives on the worker thread.
class Session final : private journal::EventSink {
public:
    /// A process that only passes through, as between fork and exec, leaves no file without
    /// samples.
    enum class Passing : bool { kNo, kYes };

    Session(const Settings& settings, OutputFiles& output_files, Passing passing)
        : settings_(settings),
          output_files_(output_files),

          is_paused_(settings.paused),
          owes_file_(passing == Passing::kNo) {}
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
    Result<> close(Passing passing, Durability durability);
    /// Closes, and leaves on the shelf what a session that follows needs to go on from here.
    Result<> hand_over();
    /// Goes on after `close`, as when an exec has failed.
    void reopen();
    void note(std::string text) { write(journal::NoteEvent{std::move(text)}); }

private:
    void write(const journal::Event& event) override;
    void drain();
    void flush();
    void begin_period();
    /// Once its first events are in it.
    void begin_journal();
    /// Of a journal that is about to go.
    void count_dropped();
    void begin_heap_period();
    /// A warning, or nothing.
    std::string unseen_memory();
    Period present_period();
    /// Starts a new journal, and returns the period that has ended. Nothing changes if it fails.
    Result<Period> turn_period();
    void rotate();
    void store(const Period& period, Durability durability) noexcept;
    /// Keeps a journal that is nearly full from dropping samples.
    void make_room();
    Result<> condense_journal();
    /// To wherever the shelf now puts a new one.
    Result<> move_journal();
    /// Replaces the journal with one that has its events.
    void go_on_in(std::shared_ptr<Journal> copy);
    void name_new_addresses();

    const Settings& settings_;
    OutputFiles& output_files_;
    /// Null while closed.
    std::shared_ptr<Journal> journal_;
    std::optional<Sampling> sampling_;
    std::optional<heap::HeapEngine> heap_;
    InterimNames interim_names_;
    /// The journal has no more room than this when `make_room` is due.
    uint64_t least_room_ = 0;
    bool is_paused_;
    bool has_told_of_unseen_memory_ = false;
    bool owes_file_;
    bool is_abandoned_ = false;
    Nanoseconds next_flush_ = 0;
    Nanoseconds next_rotation_ = in_process::kForever;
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
