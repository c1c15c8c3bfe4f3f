#pragma once

#include <set>

#include "engines/stub/segment.hpp"

namespace sonde::engines::stub {

/// The shared memory of a recording. The first segment is a memfd, which stubs open through
/// /proc/PID/fd of the recorder, so no file is left behind even if the recorder is killed.
///
/// A process that has changed its user or its namespaces cannot open that path. It gets a guest
/// segment in /dev/shm that only its user can open, which also hides other users' stacks from it.
class Segments {
public:
    static Result<Segments> create(Settings settings, Nanoseconds interval);
    Segments(Segments&&) = default;
    Segments& operator=(Segments&&) = delete;
    ~Segments();

    /// In the order in which they were made.
    std::span<const std::unique_ptr<Segment>> all() const { return segments_; }
    const Settings& settings() const { return settings_; }
    /// For the command.
    Invitation invitation() const;
    void set_interval(Nanoseconds interval);
    void set_parking(uint32_t pid, bool is_on);
    /// Creates a segment for the user that the process `pid` has become. `pid` is 0 if unknown.
    Result<> add_guest(const WantsSegmentRecord& request, uint32_t pid);

    /// For each segment, the number of its next record.
    using Ends = std::vector<uint64_t>;
    Ends ends() const;
    /// Passes on the records before `ends`, in order for each process, and returns their number.
    size_t drain(const Ends& ends,
                 const std::function<void(Segment&, const RecordHeader&, Bytes body)>& read);

private:
    Segments() = default;
    Result<> start_janitor();
    /// Creates a segment that `user` owns. `name` is that user's id in the user namespace of the
    /// processes that will open the segment.
    Result<> create_guest(uint32_t name, uint32_t user);

    Settings settings_;
    Nanoseconds interval_ = 0;
    std::vector<std::unique_ptr<Segment>> segments_;
    std::set<uint32_t> guests_;
    /// A child that removes the guests' files once this pipe closes, even if the recorder is
    /// killed.
    int janitor_ = 0;
    File to_janitor_;
};

/// "/proc/PID/fd/N", by which the recorder's children can open its `descriptor`.
std::string path_to_own(int descriptor);

}  // namespace sonde::engines::stub
