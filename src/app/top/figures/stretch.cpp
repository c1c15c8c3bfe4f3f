#include "app/top/figures/stretch.hpp"

#include "app/top/figures/lasting_names.hpp"
#include "formats/catalog/catalog.hpp"
#include "journal/journal.hpp"

namespace sonde::top {
namespace {

/// Notes the journal's ids in the order in which the builder gives them rows.
struct IdRecorder final : journal::EventSink {
    void write(const journal::Event& event) override {
        if (const auto* process = std::get_if<journal::ProcessEvent>(&event))
            processes.intern(process->id);
        if (const auto* thread = std::get_if<journal::ThreadEvent>(&event))
            threads.intern(thread->id);
        builder.write(event);
    }

    profile::Builder builder;
    Interned<uint64_t> processes;
    Interned<uint64_t> threads;
};

template <class Table>
void copy_rows(const Table& from, Table& to) {
    for (const auto& row : from) to.intern(row);
}

}  // namespace

Result<Stretch> read_stretch(Input& journal) {
    IdRecorder ids;
    SONDE_ASSIGN(journal::JournalEnd end, journal::read_journal(journal, ids));
    SONDE_ASSIGN(profile::RawProfile raw_profile, formats::finish_journal(ids.builder, end));
    // Views would drop rows, which then would not match the ids.
    raw_profile.views = 0;
    Stretch stretch{apply_lasting_names(std::move(raw_profile)), ids.processes.release(),
                    ids.threads.release()};
    // The builder may add a process and a thread for the time that belongs to none.
    constexpr uint64_t kUnknownOwner = UINT64_MAX;
    stretch.process_ids.resize(stretch.profile.processes.size(), kUnknownOwner);
    stretch.thread_ids.resize(stretch.profile.threads.size(), kUnknownOwner);
    return stretch;
}

Stretch copy_of(const Stretch& stretch) {
    const profile::Profile& from = stretch.profile;
    Stretch copy{{.recording = from.recording,
                  .metrics = from.metrics,
                  .languages = from.languages,
                  .libraries = from.libraries,
                  .cuts = from.cuts,
                  .symbols = from.symbols,
                  .frames = from.frames,
                  .stacks = from.stacks,
                  .processes = from.processes,
                  .threads = from.threads},
                 stretch.process_ids,
                 stretch.thread_ids};
    copy_rows(from.strings, copy.profile.strings);
    copy_rows(from.label_sets, copy.profile.label_sets);
    copy_rows(from.functions, copy.profile.functions);
    return copy;
}

}  // namespace sonde::top
