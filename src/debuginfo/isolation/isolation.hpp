#pragma once

#include <functional>

#include "os/files/file.hpp"

namespace sonde::debuginfo {

/// Work on untrusted files, in a child process that has no privileges and can reach nothing but
/// those files. A crash, a hang, a file that shrinks under a mapping or a runaway allocation then
/// costs one library's lines, not the profile. On Windows and macOS it runs in this process, and
/// has no such protection.
class IsolatedJob {
public:
    static constexpr Nanoseconds kTimeLimit = 300 * kSecond;
    static constexpr uint64_t kMemoryLimit = 16 * kGiB;

    /// The child can use `files`, and no other descriptor. The caller must have only one thread.
    static Result<IsolatedJob> start(std::span<const File* const> files,
                                     const std::function<Buffer()>& work);

    IsolatedJob(IsolatedJob&& other) noexcept
        : pid_(std::exchange(other.pid_, 0)),
          result_(std::move(other.result_)),
          requests_(std::move(other.requests_)) {}
    IsolatedJob& operator=(IsolatedJob&&) = delete;
    ~IsolatedJob();

    /// Waits for what `work` returned, calling `waiting` a few times a second meanwhile. It kills
    /// the child once it has waited for `time_limit`.
    Result<Buffer> finish(const std::function<void()>& waiting,
                          Nanoseconds time_limit = kTimeLimit);

private:
    IsolatedJob(int pid, File result, Handle requests = {})
        : pid_(pid), result_(std::move(result)), requests_(std::move(requests)) {}
    /// Kills the child unless it is ending already, and returns its status.
    int end_child();

    int pid_;
    File result_;
    /// The parent's end of the socket on which the child asks for .dwo files.
    Handle requests_;
};

/// If this process has privileges, has it parse the headers of debug files, and inflate sections,
/// only in such jobs from now on.
void isolate_parsing_if_privileged();

}  // namespace sonde::debuginfo
