#pragma once

#include "engines/suspend/stopped_thread.hpp"

namespace sonde::engines::suspend {

/// Keeps one process's mappings up to date when no events report their changes. It rescans them
/// when a stack leads outside them, and revalidates each file that a stack passes through.
class Mappings {
public:
    enum class Change : uint8_t {
        kNone,
        kAdded,    // only code that has no file
        kLoaded,   // a file
        kRemoved,  // or replaced
        kExec,     // the process has a new program; nothing was scanned
        kGone,
    };

    /// `image` is the process's TaskStatus::image, which changes at an exec.
    explicit Mappings(uint64_t image) : image_(image) {}
    uint64_t image() const { return image_; }
    bool is_scanned() const { return scanned_at_ != 0; }
    /// Whether the process has recently unloaded code, or runs code that it could unload. If so, a
    /// stack can be revalidated only while its thread is stopped.
    bool has_unloaded_lately(Nanoseconds now) const;
    /// Whether `stack` passes through a library that could be unloaded. Another could have been in
    /// its place for a moment, so from then on the process's threads stay stopped for their walks.
    bool notice_plugin(const tracking::RawStack& stack, const tracking::AddressSpace& space);
    /// When a scan last found a new file, or 0 if that was not recent.
    Nanoseconds last_load(Nanoseconds now) const;
    /// Whether a routine scan is due: the mapped size has changed, and the last scan is old enough.
    bool is_due(const os::TaskStatus& status, Nanoseconds now) const;

    Change scan(debugger::ThreadId id, debugger::Debugger& debugger, tracking::Tracker& tracker,
                tracking::Tracker::Process& process);
    /// Whether a scan could change `stack`, which was walked in `space`.
    bool needs_rescan(debugger::ThreadId id, debugger::Debugger& debugger,
                      const tracking::RawStack& stack, const tracking::AddressSpace& space);

private:
    struct Scanned {
        tracking::MappedFile file;
        /// The file's change time, as of the scan.
        Nanoseconds changed = 0;
    };

    uint64_t image_;
    std::vector<Scanned> scanned_;
    /// As `tracking::find_plugins` gives them.
    std::vector<uint32_t> plugins_;
    bool runs_plugin_ = false;
    Nanoseconds scanned_at_ = 0;
    Nanoseconds scan_time_ = 0;
    Nanoseconds unloaded_lately_until_ = 0;
    Nanoseconds loaded_at_ = 0;
    uint64_t mapped_size_ = 0;
    bool was_unchanged_ = false;
};

}  // namespace sonde::engines::suspend
