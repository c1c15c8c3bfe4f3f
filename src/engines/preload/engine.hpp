#pragma once

#include <map>

#include "engines/engine.hpp"
#include "engines/preload/preloading.hpp"
#include "journal/journal.hpp"
#include "journal/merge.hpp"

namespace sonde::engines::preload {

/// Has each process of the command sample itself with libsonde, and merges their journals as those
/// grow. With rotation, all processes begin new journals as a period ends. Journals that appear
/// after the cutoff wait for the next period.
class PreloadEngine final : public Engine {
public:
    static Opened open(const Request& request, Feedback& feedback);
    PreloadEngine(DropFolder folder, Nanoseconds interval, uint64_t heap_interval)
        : folder_(std::move(folder)), interval_(interval), heap_interval_(heap_interval) {}

    void describe(journal::RecordingEvent& recording) const override;
    Result<> start(tracking::Tracker& tracker) override;
    Nanoseconds poll(int wake, Nanoseconds timeout) override;
    void stop() override;
    Nanoseconds interval() const override { return interval_; }
    std::optional<Nanoseconds> flush() override;
    void set_cutoff(Nanoseconds time) override { cutoff_ = time; }
    void redeclare() override;

    bool targets_gone() override;
    Nanoseconds measure_cpu_time() override;
    std::vector<uint32_t> live_pids() override;

private:
    /// One process's journal.
    struct Feed {
        File file;
        /// Never null.
        std::unique_ptr<journal::Merge::Source> source;
        journal::JournalEnd read;
        Nanoseconds found_at = 0;
    };

    void collect();
    void find_feeds();
    /// Reads what has been appended to the journal. Returns whether more may come.
    static bool read_appended(Feed& feed);

    DropFolder folder_;
    /// Each is 0 for no samples of that kind.
    Nanoseconds interval_;
    uint64_t heap_interval_;
    tracking::Tracker* tracker_ = nullptr;
    std::optional<journal::Merge> merge_;
    /// By the file's name.
    std::map<std::string, Feed> feeds_;
    bool saw_any_ = false;
    Nanoseconds cutoff_ = INT64_MAX;
    bool has_later_feeds_ = false;
    Nanoseconds next_scan_ = 0;
    Nanoseconds finished_cpu_time_ = 0;
};

}  // namespace sonde::engines::preload
