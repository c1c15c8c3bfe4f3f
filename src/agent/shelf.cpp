#include "agent/shelf.hpp"

#include <cerrno>
#include <chrono>

#include "base/clock.hpp"
#include "engines/local/process.hpp"

namespace sonde::agent {
namespace {

constexpr uint64_t kMaxBytesInMemory = 64 * kMiB;

/// Not gmtime, which takes a lock that a fork may have copied while it was held.
std::string time_text(Nanoseconds wall_time) {
    using namespace std::chrono;
    sys_seconds now{seconds(wall_time / kSecond)};
    year_month_day date(floor<days>(now));
    hh_mm_ss time(now - floor<days>(now));
    return format("{}{:02}{:02}T{:02}{:02}{:02}Z", static_cast<int>(date.year()),
                  static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                  time.hours().count(), time.minutes().count(), time.seconds().count());
}

}  // namespace

Result<std::string> expand_pattern(std::string_view pattern, uint64_t sequence,
                                   Nanoseconds wall_time) {
    std::string path;
    for (size_t i = 0; i < pattern.size(); i++) {
        if (pattern[i] != '%') {
            path += pattern[i];
            continue;
        }
        switch (++i < pattern.size() ? pattern[i] : '\0') {
            case 'p': path += std::to_string(engines::local::own_pid()); break;
            case 't': path += time_text(wall_time); break;
            case 'n': path += std::to_string(sequence); break;
            case '%': path += '%'; break;
            default:
                return fail("the output has \"%{}\", which is none of %p, %t, %n and %%",
                            pattern.substr(i, 1));
        }
    }
    return path;
}

Result<std::shared_ptr<Journal>> Shelf::open_journal() {
    if (settings_.output.empty()) {
        SONDE_ASSIGN(File file, File::in_memory("the journal in memory"));
        return Journal::begin(std::move(file), "",
                              std::min(settings_.max_bytes, kMaxBytesInMemory));
    }
    constexpr int kMaxAttempts = 10'000;
    SONDE_ASSIGN(std::string stem, expand_pattern(settings_.output, sequence_ + 1, wall_now()));
    for (int attempt = 0; attempt < kMaxAttempts; attempt++) {
        std::string output = stem;
        if (attempt > 0) output += format(".{}", engines::local::own_pid());
        if (attempt > 1) output += format(".{}", attempt);
        output += settings_.encoding.ending;
        bool is_output = settings_.encoding.format == nullptr;
        auto file = File::create(is_output ? output : format("{}{}", output, trace::kJournalEnding),
                                 File::Access::kOwnerOnly);
        if (!file && file.error().code == EEXIST) continue;
        if (!file) return file.error();
        // Only now: another process puts its output in place before it removes its journal.
        if (!is_output && file_size(output)) {
            remove_file(file->path());
            continue;
        }
        if (settings_.serves_command) file->lock();
        std::string path = file->path();
        auto journal = Journal::begin(*std::move(file), output, settings_.max_bytes);
        if (!journal) remove_file(path);
        if (journal) sequence_++;
        return journal;
    }
    return fail("cannot write {}{}: that name and {} like it are taken", stem,
                settings_.encoding.ending, with_commas(kMaxAttempts));
}

void Shelf::keep(const std::string& path) {
    if (!settings_.has_series()) return;
    kept_bytes_ += kept_.emplace_back(path, file_size(path).value_or(0)).second;
    for (; kept_.size() > 1 &&
           (kept_.size() > settings_.max_files || kept_bytes_ > settings_.max_bytes);
         kept_.pop_front()) {
        remove_file(kept_.front().first);
        kept_bytes_ -= kept_.front().second;
    }
}

}  // namespace sonde::agent
