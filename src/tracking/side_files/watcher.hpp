#pragma once

#include <map>
#include <set>

#include "base/feedback.hpp"
#include "tracking/module.hpp"
#include "tracking/side_files/home.hpp"
#include "tracking/side_files/parsers.hpp"

namespace sonde::side_files {

/// Passes an engine's events on, and adds those that come from the files of the processes that they
/// tell of: perf maps, jitdumps, marker files and command lines.
class Watcher final : public journal::EventSink {
public:
    struct Options {
        bool marks_code = false;
        bool unlinks = false;
        /// How many of a process's arguments go into its name.
        size_t arguments = 0;
        bool is_verbose = false;
    };
    static constexpr uint64_t kMaxFileSize = 4 * kGiB;
    static constexpr uint64_t kMaxEntries = 4'000'000;
    static constexpr size_t kMaxFilesOfProcess = 256;

    Watcher(journal::EventSink& sink, Options options, Feedback& feedback)
        : sink_(sink), options_(options), feedback_(feedback) {}

    void write(const journal::Event& event) override;
    void notice_mapping(const tracking::MappedFile& file, uint32_t tid) override;

    /// Reads what has been added to the files, if that is due. Returns when it is next due.
    Nanoseconds poll(Nanoseconds now);
    /// The same, whether or not it is due.
    void poll_now();
    bool expects_more() const { return !polled_.empty(); }
    /// Reads them to their ends.
    void finish();

private:
    struct Feed {
        enum class Kind : uint8_t { kPerfMap, kJitdump, kMarkers };
        Kind kind = Kind::kPerfMap;
        File file;
        uint32_t tid = 0;
        uint64_t offset = 0;
        Buffer unparsed;
        /// What is added from now on is newer than this.
        Nanoseconds read_at = 0;
        uint64_t entries = 0;
        Jitdump jitdump;
        Nanoseconds opened_at = 0;
        /// How many entries were of no use, by the reason.
        std::map<std::string_view, uint64_t> ignored;

        // These show when the file has been written anew.
        Nanoseconds modified = 0;
        /// Of the bytes before `offset`, and the last of those.
        uint32_t checksum = 0;
        Buffer tail;
        /// For a perf map, where another can take its place.
        std::optional<Home> home;
        /// When the newest entry was read.
        Nanoseconds newest_entry_at = 0;
        /// Once it has been written anew: its code may be as old as the previous version.
        std::optional<Nanoseconds> previous_version_at;
    };
    struct Process {
        journal::ProcessEvent event;
        /// The ids of its threads, by their tids.
        std::map<uint32_t, uint32_t> threads;
        std::optional<std::string> arguments;
        std::set<std::string> noticed;
        /// Where its perf map is still to appear.
        std::optional<Home> temporary;
        std::vector<Feed> feeds;
    };

    void add(const journal::ProcessEvent& event);
    void write_process(const Process& process);
    void read_arguments(Process& process);
    void open_side_file(Process& process, const std::string& path, uint32_t tid);
    void add_feed(Process& process, Feed feed);
    void read_files(Process& process, bool to_the_end);
    Result<> read_on(Process& process, Feed& feed, bool to_the_end);
    static bool is_rewritten(const Feed& feed, const FileStatus& status);
    void start_again(const Process& process, Feed& feed, Nanoseconds now);
    Result<> parse_pending(Process& process, Feed& feed, Nanoseconds now);
    void add_marker(const Process& process, Feed& feed, journal::MarkerEvent marker,
                    Nanoseconds now);
    Result<> end_feed(Process& process, Feed& feed);
    void tell_ignored(const Process& process, const Feed& feed, bool is_final);
    void warn(const Process& process, const Error& error);

    journal::EventSink& sink_;
    Options options_;
    Feedback& feedback_;
    /// By id.
    std::map<uint32_t, Process> processes_;
    HashMap<uint32_t, uint32_t> ids_;
    /// The ids of those that have something to be read.
    std::set<uint32_t> polled_;
    Nanoseconds next_poll_ = 0;
};

}  // namespace sonde::side_files
