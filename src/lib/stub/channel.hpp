#pragma once

#include "lib/stub/libc.hpp"

/// The stub's end of the shared memory. All of it is signal-safe.
namespace sonde::stub {

struct Channel {
    /// Null where the stub does nothing.
    Shared* shared = nullptr;
    Invitation invitation;
    uint64_t program = 0;
    uint32_t pid = 0;
};
extern constinit Channel channel;

/// Null if the path leads to anything but the segment that the invitation is to.
Shared* map_segment(const Invitation& invitation) noexcept;
void unmap_segment(Shared* shared) noexcept;
/// A number that no other program or fork of the recording has.
uint64_t draw_id() noexcept;

inline bool is_recording() noexcept {
    return channel.shared != nullptr &&
           channel.shared->is_over.load(std::memory_order_relaxed) == 0;
}
inline bool assists_perf() noexcept {
    return channel.shared != nullptr && channel.shared->settings.assists_perf != 0;
}
/// False in a child of vfork or clone, which has its parent's `channel`.
bool is_own_process() noexcept;

/// Keeps the recorder from applying the process's present mappings to its earlier samples.
inline void note_change_of_code() noexcept {
    channel.shared->last_change_of(channel.pid) = channel.shared->sequence.fetch_add(1) + 1;
}

void wake_recorder() noexcept;
/// Waits until the recorder has drained the lanes once more. False if its heartbeat stands still
/// for `patience`. Later calls then fail at once, until the heartbeat changes.
bool await_recorder(Nanoseconds patience) noexcept;

/// Holds a lane in which a record is being written.
class RecordWriter {
public:
    /// The writer converts to false if no lane has space for a body of `size` bytes.
    RecordWriter(RecordKind kind, size_t size) noexcept;
    RecordWriter(const RecordWriter&) = delete;
    RecordWriter& operator=(const RecordWriter&) = delete;
    ~RecordWriter();

    explicit operator bool() const noexcept { return lane_ != nullptr; }
    /// Where the next byte goes, for a caller that writes there and then calls `advance`.
    uint8_t* end() const noexcept { return end_; }
    void advance(size_t size) noexcept { end_ += size; }
    void add(const void* bytes, size_t size) noexcept;
    void commit() noexcept;

private:
    RecordKind kind_;
    Lane* lane_ = nullptr;
    uint8_t* start_ = nullptr;
    uint8_t* end_ = nullptr;
};

/// Returns whether there was space.
template <class Record>
bool send(const Record& record, std::initializer_list<std::string_view> texts = {}) noexcept {
    size_t size = sizeof record;
    for (std::string_view text : texts) size += text.size();
    RecordWriter writer(Record::kKind, size);
    if (!writer) return false;
    writer.add(&record, sizeof record);
    for (std::string_view text : texts) writer.add(text.data(), text.size());
    writer.commit();
    return true;
}

}  // namespace sonde::stub
