#pragma once

#include <functional>

#include "base/file.hpp"

namespace sonde::symbols {

/// Work on untrusted files, in a child process. A crash, a hang, a file that shrinks under a
/// mapping or a runaway allocation then costs one library's lines, not the profile. On Windows
/// it runs in this process, and has no such protection.
class IsolatedJob {
public:
    static constexpr unsigned kTimeLimitSeconds = 300;
    static constexpr uint64_t kMemoryLimit = 16 * kGiB;

    /// The child can use `files`, and no other descriptor. If we are root and one of them is
    /// another user's, it runs as that user. The caller must have only one thread.
    static Result<IsolatedJob> start(std::span<const File* const> files,
                                     const std::function<Buffer()>& work);

    IsolatedJob(IsolatedJob&& other) noexcept
        : pid_(std::exchange(other.pid_, 0)), result_(std::move(other.result_)) {}
    IsolatedJob& operator=(IsolatedJob&&) = delete;
    ~IsolatedJob();

    /// Waits for what `work` returned, calling `waiting` a few times a second meanwhile.
    Result<Buffer> finish(const std::function<void()>& waiting);

private:
    IsolatedJob(int pid, File result) : pid_(pid), result_(std::move(result)) {}
    int reap();

    int pid_;
    File result_;
};

}  // namespace sonde::symbols
