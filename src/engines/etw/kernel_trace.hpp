#pragma once

#include "engines/etw/api.hpp"
#include "engines/etw/protocol.hpp"

namespace sonde::engines::etw {

/// Sonde's own session of the kernel's logger, beside any of other tools. It needs elevation.
class KernelTrace {
public:
    KernelTrace() = default;
    KernelTrace(const KernelTrace&) = delete;
    KernelTrace& operator=(const KernelTrace&) = delete;
    /// Stops it, and deletes its log.
    ~KernelTrace();

    /// First cleans up after a helper that was killed. After a failure it must be destroyed.
    Result<> start(const Request& request);
    /// Gives the system its sampling interval back too.
    Result<> stop();
    /// Stops it and starts it again at once, with a new log. The last ended log is deleted.
    Result<> turn();
    /// Up to kMaxReply bytes of what has been written so far, or of the log that has ended.
    Result<Buffer> read(uint64_t offset, bool has_ended) const;

private:
    Result<> remove_stale();
    Result<> begin_session(bool has_switches);
    Result<> configure(const Request& request) const;

    /// Held from the start on. It tells a live trace of ours from a stale one.
    Handle claim_;
    Request request_;
    std::string path_;
    TRACEHANDLE session_ = 0;
    /// The system's, and ours if we have changed that.
    ULONG earlier_interval_ = 0;
    ULONG interval_ = 0;
};

}  // namespace sonde::engines::etw
