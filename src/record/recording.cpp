#include "record/recording.hpp"

#include "base/clock.hpp"
#include "base/replacement.hpp"
#include "record/perf_capture.hpp"
#include "record/signal_capture.hpp"
#include "record/supervisor.hpp"

namespace sonde::record {
namespace {

constexpr int kFailure = 1;

/// All that can be refused before the command runs.
struct Prepared {
    Command command;
    Signals signals;
    std::unique_ptr<Capture> capture;
    std::unique_ptr<JournalFile> journal;
};

Result<Prepared> prepare(const Options& options, Feedback& feedback) {
    SONDE_TRY(check_replaceable(options.output));
    std::vector<std::string> words = options.command;
    Result<std::unique_ptr<Capture>> capture = std::unique_ptr<Capture>();
    if (options.engine == Engine::kSignal)
        capture = SignalCapture::prepare(words, options.rate, feedback);
    if (!capture) return within("cannot record with the signal engine", capture.error());
    SONDE_ASSIGN(Command command, Command::prepare(words));
    SONDE_ASSIGN(Signals signals, Signals::take_over());
    raise_descriptor_limit();
    // A process has no journal while it forks or execs, nor at all if it cannot be preloaded.
    if (options.engine == Engine::kSignal) command.adopt_orphans();
    if (options.engine == Engine::kPerf) {
        auto events = engines::open_perf_events({command.pid(), options.rate, options.stack_copy},
                                                perf::Kernel::system(), feedback);
        if (!events)
            return fail("cannot record: {}. Or use --engine signal", events.error().message);
        *capture = std::make_unique<PerfCapture>(*std::move(events));
    }
    SONDE_ASSIGN(auto journal, JournalFile::create(options.output, feedback));
    return Prepared{std::move(command), std::move(signals), *std::move(capture),
                    std::move(journal)};
}

/// Fails if the command never started. `written` tells whether the journal is whole.
struct Captured {
    Result<> written;
    std::vector<trace::HeldFile> files;
};

Result<Captured> capture(Prepared& prepared, Supervisor& supervisor, const Options& options) {
    trace::JournalWriter& journal = prepared.journal->writer();
    std::unique_ptr<Capture> engine = std::move(prepared.capture);
    engine->begin(journal, {.start = monotonic_now(),
                            .wall_start = wall_now(),
                            .command = join_words(options.command)});
    SONDE_TRY(journal.flush());
    SONDE_TRY(prepared.command.release());
    Result<> written = supervisor.record(*engine, journal, options.duration);
    return Captured{std::move(written), engine->held_files()};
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
