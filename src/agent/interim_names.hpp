#pragma once

#include "agent/names.hpp"

namespace sonde::agent {

/// Puts names into the journal while it grows. A process that a signal kills then leaves a journal
/// that can be read where its binaries are not, as in another container.
class InterimNames {
public:
    /// Takes note of the code in an event of the journal.
    void notice(const trace::Event& event);
    /// For a new journal.
    void clear() { *this = {}; }

    /// The work of naming what is new, for another thread to do.
    std::function<void()> make_job(Names& names, std::vector<trace::HeldFile> files);
    bool wants_job() const { return !unnamed_.empty(); }
    /// Writes what the job has found, which must have finished. Returns whether there was one.
    bool write_answers(trace::EventSink& journal);

private:
    HashMap<uint32_t, trace::ModuleEvent> modules_;
    std::vector<trace::FrameEvent> unnamed_;
    /// Its libraries and their addresses are the question, and their symbols the answer.
    std::shared_ptr<profile::RawProfile> asked_;
};

}  // namespace sonde::agent
