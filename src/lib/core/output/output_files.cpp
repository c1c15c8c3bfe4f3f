#include "lib/core/output/output_files.hpp"

#include <cerrno>

#include "in_process/state/process.hpp"
#include "os/clock.hpp"
#include "os/files/own_files.hpp"

namespace sonde::lib {
namespace {

constexpr uint64_t kMaxBytesInMemory = 64 * kMiB;

}  // namespace

Result<std::shared_ptr<Journal>> OutputFiles::open_journal() {
    if (settings_.output.empty()) {
        uint64_t limit = std::min(settings_.room.bytes, kMaxBytesInMemory);
        if (auto journal = refuge ? refuge->open_journal(limit) : Error{}) return journal;
        SONDE_ASSIGN(File file, File::in_memory("the journal in memory"));
        return Journal::begin(std::move(file), "", limit);
    }
    constexpr int kMaxAttempts = 10'000;
    SONDE_ASSIGN(std::string stem,
                 session::expand_pattern(settings_.output, sequence_ + 1, wall_now()));
    for (int attempt = 0; attempt < kMaxAttempts; attempt++) {
        std::string output = stem;
        if (attempt > 0) output += format(".{}", in_process::own_pid());
        if (attempt > 1) output += format(".{}", attempt);
        output += settings_.encoding.ending;
        bool is_output = settings_.encoding.format == nullptr;
        auto file =
            File::create(is_output ? output : format("{}{}", output, journal::kJournalEnding),
                         File::Access::kOwnerOnly);
        if (!file && file.error().code == EEXIST) continue;
        if (!file) return file.error();
        // Only now: another process puts its output in place before it removes its journal.
        if (!is_output && file_size(output)) {
            remove_own_file(*file);
            continue;
        }
        settings_.serves_command ? file->lock() : mark_in_use(*file);
        std::string path = file->path();
        auto journal = Journal::begin(*std::move(file), output, settings_.room.bytes);
        if (!journal) remove_file(path);
        if (journal) sequence_++;
        return journal;
    }
    return fail("cannot write {}{}: that name and {} like it are taken", stem,
                settings_.encoding.ending, with_commas(kMaxAttempts));
}

void OutputFiles::keep(const std::string& path) const {
    // Without a receipt the file is merely never deleted.
    if (is_series_ && !settings_.serves_command) std::ignore = kept_.add(path);
}

void OutputFiles::vouch_for(Journal& journal) const {
    if (journal.is_in_refuge() && refuge) return refuge->vouch_for(journal);
    if (!is_series_ || settings_.serves_command) return;
    std::ignore = kept_.add_growing(journal.file());
    // A program that keeps crashing finishes no file.
    if (sequence_ == 1) kept_.prune();
}

}  // namespace sonde::lib
