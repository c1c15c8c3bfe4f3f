#pragma once

#include "lib/core/output/names.hpp"

namespace sonde::lib {

/// Puts names into the journal while it grows. A process that a signal kills then leaves a journal
/// that can be read where its binaries are not, as in another container.
class InterimNames {
public:
    /// Takes note of the code in an event of the journal.
    void notice(const journal::Event& event);
    /// For a new journal.
    void clear() { *this = {}; }

    /// The work of naming what is new, for another thread to do.
    std::function<void()> make_job(Names& names, std::vector<tracking::HeldFile> files);
    bool wants_job() const { return !unnamed_.empty(); }
    /// Writes what the job has found, which must have finished. Returns whether there was one.
    bool write_answers(journal::EventSink& journal);

private:
    HashMap<uint32_t, journal::ModuleEvent> modules_;
    std::vector<journal::FrameEvent> unnamed_;
    /// Shared with the job, which reads its libraries and addresses and fills in their symbols.
    std::shared_ptr<profile::RawProfile> asked_;
};

}  // namespace sonde::lib
