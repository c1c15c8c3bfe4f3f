#pragma once

#include <map>

#include "app/record/capture/capture.hpp"
#include "app/record/options.hpp"
#include "app/record/preloading/preloading.hpp"
#include "base/feedback.hpp"
#include "journal/journal.hpp"
#include "journal/merge.hpp"

namespace sonde::record {

/// Has each process of the command sample itself, and merges their journals as those grow.
/// With rotation they all begin new journals as a period ends, and those wait for the next period.
class PreloadCapture final : public Capture {
public:
    /// Adds to `words` the variables that make the command do so.
    static Result<std::unique_ptr<Capture>> prepare(std::vector<std::string>& words,
                                                    const Options& options, Feedback& feedback);
    PreloadCapture(DropFolder folder, std::string_view engine, Nanoseconds interval,
                   uint64_t heap_interval)
        : folder_(std::move(folder)),
          engine_(engine),
          interval_(interval),
          heap_interval_(heap_interval) {}

    void begin(journal::EventSink& sink, journal::RecordingEvent recording) override;
    void pump(int wake, Nanoseconds timeout) override;
    bool targets_gone() override;
    Nanoseconds measure_cpu_time() override;
    void stop() override;
    void plan_period_end(Nanoseconds time) override { period_end_ = time; }
    std::optional<Nanoseconds> end_period() override;
    void begin_period(Nanoseconds start, Nanoseconds wall_start) override;
    std::vector<uint32_t> live_pids() override;
    std::vector<tracking::HeldFile> held_files() override { return held_; }

private:
    struct Feed {
        File file;
        /// Never null.
        std::unique_ptr<journal::Merge::Source> source;
        journal::JournalEnd read;
        Nanoseconds found_at = 0;
    };

    void collect();
    void find_feeds();
    void hold_new_modules();
    /// Returns whether more may come.
    static bool read_on(Feed& feed);

    DropFolder folder_;
    std::string_view engine_;
    /// Each is 0 for no samples of that kind.
    Nanoseconds interval_;
    uint64_t heap_interval_;
    journal::EventSink* sink_ = nullptr;
    std::optional<journal::Merge> merge_;
    /// By the file's name.
    std::map<std::string, Feed> feeds_;
    bool saw_any_ = false;
    journal::RecordingEvent recording_;
    Nanoseconds period_end_ = INT64_MAX;
    bool has_later_feeds_ = false;
    Nanoseconds next_scan_ = 0;
    Nanoseconds finished_cpu_time_ = 0;
    std::vector<tracking::HeldFile> held_;
    /// The last period's, for those that have been deleted.
    std::vector<tracking::HeldFile> held_before_;
};

}  // namespace sonde::record
