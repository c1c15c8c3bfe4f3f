#pragma once

#include <sys/resource.h>

#include <csignal>
#include <fstream>

#include "../support.hpp"
#include "fake_clock.hpp"
#include "session/file_series.hpp"
#include "session/finishing.hpp"

namespace sonde::test {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Notes final : Feedback {
    void note(std::string_view message) override { lines.emplace_back(message); }
    int64_t count(std::string_view words) const {
        return std::ranges::count_if(
            lines, [&](const std::string& line) { return line.find(words) != std::string::npos; });
    }

    std::vector<std::string> lines;
};

/// While it exists, no file of this process grows beyond `size`. As on a full disk, the write that
/// crosses that size is done in part.
class FullDisk {
public:
    explicit FullDisk(uint64_t size) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
        ::getrlimit(RLIMIT_FSIZE, &before_);
        rlimit limit{size, before_.rlim_max};
        ::setrlimit(RLIMIT_FSIZE, &limit);
    }
    ~FullDisk() {
        ::setrlimit(RLIMIT_FSIZE, &before_);
        std::ignore = std::signal(SIGXFSZ, handler_);
    }

private:
    void (*handler_)(int);
    rlimit before_{};
};

struct OutputFolder : TemporaryFolder {
    std::string operator/(std::string_view name) const { return join_path(path, name); }

    /// Sorted, and without the hidden ones.
    std::vector<std::string> names() const {
        std::vector<std::string> found = must(list_folder(path));
        std::erase_if(found, [](const std::string& name) { return name.starts_with('.'); });
        std::ranges::sort(found);
        return found;
    }
    void put(std::string_view name, std::string_view text) const {
        std::ofstream(*this / name) << text;
    }
    std::string text_of(std::string_view name) const {
        return must(read_system_file(*this / name));
    }

    session::FileSeries::Options series(std::string_view pattern, session::Quota quota = {}) const {
        auto encoding = must(session::Encoding::of(pattern, formats::all_formats()));
        return {.stem = *this / encoding.stem_of(pattern), .encoding = encoding, .quota = quota};
    }
};

/// Begins a segment with one thread and one stack, at address 0x10 of the module /app.
inline void declare(journal::EventSink& sink) {
    sink.write(journal::RecordingEvent{.interval = kMillisecond});
    sink.write(journal::ProcessEvent{.pid = 1, .name = "app"});
    sink.write(journal::ThreadEvent{.tid = 1, .name = "app"});
    sink.write(journal::ModuleEvent{.path = "/app"});
    sink.write(journal::FrameEvent{.value = 0x10});
    sink.write(journal::StackEvent{});
}

inline void add_samples(journal::EventSink& sink, int count) {
    for (int i = 0; i < count; i++) sink.write(journal::SampleEvent{.weight = kMillisecond});
}

inline void name_nothing(profile::RawProfile& /*raw_profile*/, Feedback& /*feedback*/) {}

/// What a journal holds, and how many samples it reports as not written.
struct Totals {
    uint64_t samples = 0;
    uint64_t lost = 0;

    bool operator==(const Totals&) const = default;
    friend void PrintTo(const Totals& totals, std::ostream* out) {  // NOLINT(*-identifier-naming)
        *out << totals.samples << " samples, " << totals.lost << " lost";
    }
};

inline Totals totals_of(const EventLog& log) {
    Totals totals{log.all<journal::SampleEvent>().size()};
    for (const auto& loss : log.all<journal::LossEvent>()) totals.lost += loss.count;
    return totals;
}

/// Fails the test if the file ends in part of a chunk.
inline EventLog events_in(const std::string& path) {
    EventLog log;
    File file = must(File::open(path));
    EXPECT_FALSE(must(journal::read_journal(file, log)).torn);
    return log;
}

}  // namespace sonde::test
