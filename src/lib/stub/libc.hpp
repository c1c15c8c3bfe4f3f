#pragma once

#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "engines/stub/protocol.hpp"
#include "in_process/state/thread_local.hpp"

/// The stub: all that runs inside a program under `sonde record`. It has no thread, keeps no
/// descriptor, never allocates, and makes no system call that the program's sandbox forbids.
///
/// This file wraps what the stub needs from libc and the kernel. Sanitizers and other preloaded
/// libraries interpose libc's functions, and would take our calls for the program's, so these
/// wrappers bypass them. All are signal-safe and leave errno alone, and those that return a number
/// return 0 if the call is forbidden.
namespace sonde::stub {

using namespace engines::stub;
using in_process::may_call;
using in_process::system_call;

/// Must be called before the other functions here. It is not signal-safe.
void find_libc() noexcept;

Nanoseconds now() noexcept;
Nanoseconds thread_cpu_time() noexcept;
Nanoseconds process_cpu_time() noexcept;
/// The time of the ticks that have found this thread in user mode.
Nanoseconds thread_user_time() noexcept;
uint32_t own_tid() noexcept;
Name own_name() noexcept;
uint64_t page_size() noexcept;

using LibraryVisitor = int (*)(dl_phdr_info*, size_t, void*);
/// dl_iterate_phdr, which is not signal-safe.
void visit_libraries(LibraryVisitor visit, void* argument) noexcept;

/// Returns at once if `word` is not `seen`, or if the call is forbidden.
void futex_wait(const std::atomic<uint32_t>& word, uint32_t seen, Nanoseconds timeout) noexcept;
void futex_wake(const std::atomic<uint32_t>& word) noexcept;

bool read_status(const char* path, struct stat& status) noexcept;

/// A descriptor that is closed at the end of its scope.
class OpenFile {
public:
    OpenFile(int folder, const char* path, int flags) noexcept;
    OpenFile(const OpenFile&) = delete;
    OpenFile& operator=(const OpenFile&) = delete;
    ~OpenFile();

    explicit operator bool() const noexcept { return descriptor_ >= 0; }
    long descriptor() const noexcept { return descriptor_; }
    /// Returns how many bytes there were.
    size_t read_at(uint64_t offset, void* buffer, size_t size) const noexcept;

private:
    long descriptor_ = -1;
};

/// Blocks all signals on this thread, including samples. Converts to false if a sandbox forbids
/// that.
class SignalsBlocked {
public:
    SignalsBlocked() noexcept;
    SignalsBlocked(const SignalsBlocked&) = delete;
    SignalsBlocked& operator=(const SignalsBlocked&) = delete;
    ~SignalsBlocked();

    explicit operator bool() const noexcept { return are_blocked_; }

private:
    uint64_t previous_ = 0;
    bool are_blocked_ = false;
};

/// Fields of /proc/self/status.
struct OwnStatus {
    uint64_t tracer = 0;
    uint64_t filter_count = 0;
    uint64_t private_memory = 0;
};
OwnStatus read_own_status() noexcept;

/// Builds a text in memory that the caller provides.
class Text {
public:
    explicit Text(std::span<char> buffer) noexcept : buffer_(buffer) { buffer_[0] = '\0'; }

    Text& add(std::string_view more) noexcept;
    Text& add_number(uint64_t number) noexcept;
    /// False if the buffer was too small for something that was added.
    bool is_whole() const noexcept { return is_whole_; }
    char* c_str() const noexcept { return buffer_.data(); }
    std::string_view view() const noexcept { return {buffer_.data(), size_}; }

private:
    std::span<char> buffer_;
    size_t size_ = 0;
    bool is_whole_ = true;
};

/// Like `substr(count)`, but never throws.
inline std::string_view after(std::string_view text, size_t count) noexcept {
    text.remove_prefix(std::min(count, text.size()));
    return text;
}

}  // namespace sonde::stub
