#include "record/recording.hpp"

#include "base/clock.hpp"
#include "base/replacement.hpp"
#include "record/supervisor.hpp"

namespace sonde::record {
namespace {

constexpr int kFailure = 1;

/// All that can be refused before the command runs.
struct Prepared {
    Command command;
    Signals signals;
    engines::PerfEvents events;
    std::unique_ptr<JournalFile> journal;
};

Result<Prepared> prepare(const Options& options, Feedback& feedback) {
    SONDE_TRY(check_replaceable(options.output));
    SONDE_ASSIGN(Command command, Command::prepare(options.command));
    SONDE_ASSIGN(Signals signals, Signals::take_over());
    raise_descriptor_limit();
    auto events = engines::open_perf_events({command.pid(), options.rate, options.stack_copy},
                                            perf::Kernel::system(), feedback);
    if (!events) return within("cannot record", events.error());
    SONDE_ASSIGN(auto journal, JournalFile::create(options.output, feedback));
    return Prepared{std::move(command), std::move(signals), *std::move(events), std::move(journal)};
}

trace::RecordingEvent describe(const Options& options, const engines::PerfEvents& events) {
    return {
        .start = monotonic_now(),
        .wall_start = wall_now(),
        .interval = events.interval,
        .engine = format("perf, {} at {:.5g} Hz", events.cycle_time > 0 ? "cycles" : "CPU clock",
                         rate_of(events.interval)),
        .command = join_words(options.command),
        .samples_kernel = events.samples_kernel};
}

/// Fails if the command never started. `written` tells whether the journal is whole.
struct Captured {
    Result<> written;
    std::vector<trace::HeldFile> files;
};

Result<Captured> capture(Prepared& prepared, Supervisor& supervisor, const Options& options) {
    trace::JournalWriter& journal = prepared.journal->writer();
    trace::Tracker tracker(journal, describe(options, prepared.events));
    engines::PerfEngine engine(std::move(prepared.events), tracker, perf::Kernel::system());
    SONDE_TRY(journal.flush());
    SONDE_TRY(prepared.command.release());
    Result<> written = supervisor.record(engine, tracker, journal, options.duration);
    return Captured{std::move(written), tracker.modules().held_files()};
}

}  // namespace

int record_command(const Options& options, Feedback& feedback,
                   const std::function<void(const Result<Saved>&)>& done) {
    auto prepared = prepare(options, feedback);
    if (!prepared) {
        done(prepared.error());
        return kFailure;
    }
    JournalFile& journal = *prepared->journal;
    Supervisor supervisor(prepared->command, prepared->signals, feedback);
    auto captured = capture(*prepared, supervisor, options);
    if (!captured) {
        journal.remove();
        done(captured.error());
        return prepared->command.status().value_or(kFailure);
    }

    Result<Saved> saved =
        captured->written
            ? finish_recording(journal, options.output,
                               {options.symbol_folders, std::move(captured->files)}, feedback)
            : captured->written.error();
    if (!saved && journal.restore()) {
        saved = fail("{}. What was recorded is kept: sonde report {}", saved.error().message,
                     journal.path());
    }
    done(saved);
    int status = supervisor.conclude();
    return saved ? status : kFailure;
}

}  // namespace sonde::record
