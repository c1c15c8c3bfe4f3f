#include "app/record/recording.hpp"

#include "app/record/engine_choice.hpp"
#include "app/record/launched.hpp"
#include "app/record/launcher.hpp"
#include "app/record/rotation.hpp"
#include "app/record/running.hpp"
#include "os/clock.hpp"
#include "os/files/replacement.hpp"

namespace sonde::record {
namespace {

constexpr int kNoProfile = 1;

/// A failing command's status wins over Sonde's own failure.
int exit_status(int subject_status, bool is_saved) {
    return subject_status != 0 || is_saved ? subject_status : kNoProfile;
}

class OneJournal final : public Journaling {
public:
    OneJournal(JournalFile& file, const Options& options) : file_(file), options_(options) {}

    void write(const journal::Event& event) override { file_.journal()->write(event); }
    Result<> flush(journal::UsageEvent so_far) override {
        write(so_far);
        return file_.flush();
    }
    Result<> close(Sampling& sampling, journal::UsageEvent total) override {
        file_.journal()->append_tail(
            std::array<journal::Event, 2>{total, journal::EndEvent{total.time}});
        symbolizer = make_symbolizer(options_, sampling.held_files());
        return file_.flush();
    }

    session::Symbolizer symbolizer;

private:
    JournalFile& file_;
    const Options& options_;
};

/// Everything whose setup can fail before the command runs. At most one of `journal` and `rotation`
/// is set.
struct Prepared {
    launch::Signals signals;
    std::unique_ptr<Pushing> pushing;
    std::unique_ptr<CommandLauncher> launcher = std::make_unique<CommandLauncher>();
    engines::Choice choice;
    std::unique_ptr<JournalFile> journal;
    std::unique_ptr<Rotation> rotation;
};

void set_aside_for_command(const Options& options) {
    launch::lend_descriptors({options.output, options.push ? options.push->credentials_file : ""});
    // If Sonde does not push, the credentials are for the command, which may push by itself.
    if (!options.push) return;
    for (const char* name :
         {"SONDE_PUSH_TOKEN", "SONDE_PUSH_USER", "SONDE_PUSH_PASSWORD", "SONDE_PUSH_CREDENTIALS"})
        launch::withhold_variable(name);
}

Result<Prepared> prepare_engine(const Options& options, Feedback& feedback) {
    launch::remember_inheritance();
    bool has_command = !options.command.empty();
    if (has_command) set_aside_for_command(options);
    SONDE_ASSIGN(launch::Signals signals,
                 launch::Signals::take_over(has_command ? launch::Signals::Scope::kForCommand
                                                        : launch::Signals::Scope::kToEnd));
    Prepared prepared{std::move(signals)};
    launch::raise_descriptor_limit();
    // First, so that the sender's process inherits none of the rest.
    if (options.push) {
        SONDE_ASSIGN(prepared.pushing, Pushing::start(*options.push, feedback));
    }
    SONDE_ASSIGN(prepared.choice, choose_engine(options, *prepared.launcher, feedback));
    return prepared;
}

Result<Prepared> prepare(const Options& options, Feedback& feedback) {
    if (options.rotation == 0) SONDE_TRY(check_replaceable(options.output));
    SONDE_ASSIGN(Prepared prepared, prepare_engine(options, feedback));
    if (options.rotation != 0) {
        SONDE_ASSIGN(prepared.rotation,
                     Rotation::open(options, prepared.pushing.get(), real_clock(), feedback));
    } else {
        SONDE_ASSIGN(prepared.journal,
                     JournalFile::create(options.output, !options.command.empty(), feedback));
    }
    return prepared;
}

std::unique_ptr<Subject> make_subject(Prepared& prepared, const Options& options,
                                      Feedback& feedback) {
    if (launch::Command* command = prepared.launcher->command())
        return std::make_unique<Launched>(*command, options, prepared.signals, feedback);
    return std::make_unique<Running>(options, feedback);
}

/// Fails if a command never started. The inner result tells whether the journal is whole.
Result<Result<>> capture(Prepared& prepared, Journaling& journal, Subject& subject,
                         const Options& options, Feedback& feedback) {
    side_files::Watcher watcher(journal,
                                {options.marks_jit_code, options.unlinks_side_files,
                                 options.named_arguments, options.is_verbose},
                                feedback);
    bool is_wide = options.whole_system || !options.cgroup.empty();
    Nanoseconds start = monotonic_now();
    Sampling sampling(
        std::move(prepared.choice), watcher,
        {.start = start,
         .wall_start = wall_now(),
         .command = subject.description(),
         .name =
             options.name.empty() && options.command.empty() ? subject.description() : options.name,
         .views = options.views | (is_wide ? raw(journal::View::kSampledOnly) : 0U)});
    if (options.labels_containers()) sampling.tracker().label_containers();
    SONDE_TRY(sampling.engine().start(sampling.tracker()));
    if (prepared.journal) SONDE_TRY(prepared.journal->flush());
    SONDE_TRY(subject.start());
    return Result<Result<>>(
        supervise(subject, sampling, watcher, journal, prepared.signals, options));
}

using Done = std::function<void(Result<Saved>)>;

int record_periods(Prepared& prepared, Subject& subject, const Options& options, Feedback& feedback,
                   const Done& done) {
    Rotation& rotation = *prepared.rotation;
    if (auto captured = capture(prepared, rotation, subject, options, feedback); !captured) {
        rotation.discard();
        done(captured.error());
        return subject.failure_status();
    }
    // The rotation has already reported each period as it ended.
    bool is_saved = static_cast<bool>(rotation.finish());
    if (prepared.pushing) prepared.pushing->finish();
    return exit_status(subject.conclude(), is_saved);
}

int record_once(Prepared& prepared, Subject& subject, const Options& options, Feedback& feedback,
                const Done& done) {
    JournalFile& journal = *prepared.journal;
    OneJournal sink(journal, options);
    auto captured = capture(prepared, sink, subject, options, feedback);
    if (!captured) {
        journal.remove();
        done(captured.error());
        return subject.failure_status();
    }

    Result<Saved> saved = *captured ? finish_recording(journal, options, sink.symbolizer,
                                                       prepared.pushing.get(), feedback)
                                    : captured->error();
    if (!saved && journal.restore()) {
        saved = fail("{}. What was recorded is kept: sonde report {}", saved.error().message,
                     journal.path());
    }
    bool is_saved = static_cast<bool>(saved);
    done(std::move(saved));
    if (prepared.pushing) prepared.pushing->finish();
    return exit_status(subject.conclude(), is_saved);
}

}  // namespace

int record(const Options& options, Feedback& feedback, const Done& done) {
    auto prepared = prepare(options, feedback);
    if (!prepared) {
        done(prepared.error());
        return kNoProfile;
    }
    std::unique_ptr<Subject> subject = make_subject(*prepared, options, feedback);
    return (prepared->rotation ? record_periods : record_once)(*prepared, *subject, options,
                                                               feedback, done);
}

int record_into(Journaling& journal, const Options& options, Feedback& feedback,
                const std::function<int(Subject&, launch::Signals&)>& conclude) {
    auto prepared = prepare_engine(options, feedback);
    if (!prepared) {
        feedback.note(prepared.error().message);
        return kNoProfile;
    }
    std::unique_ptr<Subject> subject = make_subject(*prepared, options, feedback);
    auto captured = capture(*prepared, journal, *subject, options, feedback);
    if (!captured) {
        feedback.note(captured.error().message);
        return subject->failure_status();
    }
    if (!*captured) feedback.note(captured->error().message);
    return exit_status(conclude(*subject, prepared->signals), static_cast<bool>(*captured));
}

}  // namespace sonde::record
