#pragma once

#include "engines/choice.hpp"

namespace sonde::record {

/// The chosen engine, and the tracker that it reports to.
class Sampling {
public:
    /// Writes `recording`, which the engine completes, to `sink`. The engine has yet to start.
    Sampling(engines::Choice choice, journal::EventSink& sink, journal::RecordingEvent recording)
        : abilities_(choice.kind->abilities),
          tracker_(sink, described_by(*choice.engine, std::move(recording))),
          engine_(std::move(choice.engine)) {}

    const engines::Abilities& abilities() const { return abilities_; }
    engines::Engine& engine() { return *engine_; }
    tracking::Tracker& tracker() { return tracker_; }

    /// Writes the first events again, for a sink that has begun a new file.
    void begin_period(Nanoseconds start, Nanoseconds wall_start) {
        tracker_.begin_period(start, wall_start);
        engine_->redeclare();
    }
    std::vector<tracking::HeldFile> held_files() { return tracker_.modules().held_files(); }

private:
    static journal::RecordingEvent described_by(const engines::Engine& engine,
                                                journal::RecordingEvent recording) {
        engine.describe(recording);
        return recording;
    }

    engines::Abilities abilities_;
    tracking::Tracker tracker_;
    /// Declared after the tracker, which must outlive it.
    std::unique_ptr<engines::Engine> engine_;
};

}  // namespace sonde::record
