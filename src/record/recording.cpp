#include "record/recording.hpp"

#include "base/clock.hpp"
#include "base/replacement.hpp"
#include "record/engine_choice.hpp"
#include "record/launched.hpp"
#include "record/running.hpp"

namespace sonde::record {
namespace {

constexpr int kFailure = 1;

/// All that can be refused before a command runs.
struct Prepared {
    Signals signals;
    Choice choice;
    std::unique_ptr<JournalFile> journal;
};

Result<Prepared> prepare(const Options& options, Feedback& feedback) {
    SONDE_TRY(check_replaceable(options.output));
    remember_inheritance();
    SONDE_ASSIGN(Signals signals, Signals::take_over());
    raise_descriptor_limit();
    SONDE_ASSIGN(Choice choice, choose_engine(options, feedback));
    SONDE_ASSIGN(auto journal, JournalFile::create(options.output, feedback));
    return Prepared{std::move(signals), std::move(choice), std::move(journal)};
}

/// Fails if a command never started. `written` tells whether the journal is whole.
struct Captured {
    Result<> written;
    std::vector<trace::HeldFile> files;
};

Result<Captured> capture(Prepared& prepared, Subject& subject, const Options& options,
                         Feedback& feedback) {
    trace::JournalWriter& journal = prepared.journal->writer();
    side_files::Watcher watcher(journal,
                                {options.marks_jit_code, options.unlinks_side_files,
                                 options.named_arguments, options.is_verbose},
                                feedback);
    std::unique_ptr<Capture> engine = std::move(prepared.choice.capture);
    bool is_wide = options.whole_system || !options.cgroup.empty();
    engine->begin(watcher,
                  {.start = monotonic_now(),
                   .wall_start = wall_now(),
                   .command = subject.description(),
                   .name = options.name.empty() && options.command.empty() ? subject.description()
                                                                           : options.name,
                   .views = options.views | (is_wide ? raw(trace::View::kSampledOnly) : 0U)});
    SONDE_TRY(journal.flush());
    SONDE_TRY(subject.start());
    Result<> written =
        supervise(subject, *engine, watcher, journal, prepared.signals, options.duration);
    return Captured{std::move(written), engine->held_files()};
}

}  // namespace

int record(const Options& options, Feedback& feedback,
           const std::function<void(Result<Saved>)>& done) {
    auto prepared = prepare(options, feedback);
    if (!prepared) {
        done(prepared.error());
        return kFailure;
    }
    JournalFile& journal = *prepared->journal;
    std::unique_ptr<Subject> subject;
    if (prepared->choice.command) {
        subject = std::make_unique<Launched>(*prepared->choice.command, options, prepared->signals,
                                             feedback);
    } else {
        subject = std::make_unique<Running>(options, feedback);
    }
    auto captured = capture(*prepared, *subject, options, feedback);
    if (!captured) {
        journal.remove();
        done(captured.error());
        return subject->failure_status();
    }

    Result<Saved> saved =
        captured->written ? finish_recording(journal, options, std::move(captured->files), feedback)
                          : captured->written.error();
    if (!saved && journal.restore()) {
        saved = fail("{}. What was recorded is kept: sonde report {}", saved.error().message,
                     journal.path());
    }
    bool is_saved = static_cast<bool>(saved);
    done(std::move(saved));
    int status = subject->conclude();
    return is_saved ? status : kFailure;
}

}  // namespace sonde::record
