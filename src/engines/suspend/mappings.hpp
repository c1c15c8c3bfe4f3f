#pragma once

#include "engines/suspend/stopped_thread.hpp"

namespace sonde::engines::suspend {

/// Keeps one process's mappings true where nothing reports their changes: it scans them when a
/// stack leads outside them, and revalidates each file that a stack passes through.
class Mappings {
public:
    enum class Change : uint8_t {
        kNone,
        kAdded,    // only code that has no file
        kLoaded,   // a file
        kRemoved,  // or replaced
        kExec,     // the process must begin anew; nothing was scanned
        kGone,
    };

    /// `image` is that of the process's status.
    explicit Mappings(uint64_t image) : image_(image) {}
    uint64_t image() const { return image_; }
    bool is_scanned() const { return scanned_at_ != 0; }
    /// Whether it has lately unloaded code, so that a stack can be revalidated only while its
    /// thread stands still.
    bool has_unloaded_lately(Nanoseconds now) const;
    /// When a scan last found a new file, or 0 if none has for long.
    Nanoseconds last_load(Nanoseconds now) const;
    /// Whether they may have changed unnoticed for long.
    bool is_due(const os::TaskStatus& status, Nanoseconds now) const;

    Change scan(debugger::ThreadId id, debugger::Debugger& debugger, tracking::Tracker& tracker,
                tracking::Tracker::Process& process);
    /// Whether a scan could change `stack`, which was walked in `space`.
    bool is_in_doubt(debugger::ThreadId id, debugger::Debugger& debugger,
                     const tracking::RawStack& stack, const tracking::AddressSpace& space);

private:
    struct Scanned {
        tracking::MappedFile file;
        /// When its file last changed, as of the scan.
        Nanoseconds changed = 0;
    };

    uint64_t image_;
    std::vector<Scanned> scanned_;
    Nanoseconds scanned_at_ = 0;
    Nanoseconds scan_time_ = 0;
    Nanoseconds unloaded_lately_until_ = 0;
    Nanoseconds loaded_at_ = 0;
    uint64_t mapped_size_ = 0;
    bool was_futile_ = false;
};

}  // namespace sonde::engines::suspend
