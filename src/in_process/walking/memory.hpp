#pragma once

#include <array>
#include <cstring>

#include "base/units.hpp"

/// Reading this process's memory from a signal handler, at addresses that may be junk.
namespace sonde::in_process {

/// Copies up to the first byte that cannot be read, and returns that part. It never faults.
Bytes read_safely(Address start, std::span<uint8_t> buffer) noexcept;

/// Declares that `may_call` reflects every seccomp filter, so that `read_safely` may use
/// process_vm_readv under a filter.
void trust_known_filters() noexcept;

/// Whether `expected`, which is whole words of 4 bytes, lies at `start`. It never faults.
bool holds_safely(Address start, Bytes expected) noexcept;

/// Caches the last range of memory that was copied for a walk.
class Window {
public:
    void clear() noexcept { held_ = {}; }
    bool read(Address address, uint64_t& word) noexcept;

private:
    Address start_ = 0;
    Bytes held_;
    std::array<uint8_t, 4 * kKiB> buffer_;
};

/// The walker's StackReader. It reads the calling thread's own stack in place, and any other, such
/// as a fiber's, through a system call.
class LiveStack {
public:
    LiveStack(Address stack_pointer, Window& window) noexcept;

    [[gnu::no_sanitize_address]] bool read(Address address, uint64_t& word) const noexcept {
        if (address - start_ >= size_) [[unlikely]]
            return window_->read(address, word);
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the walker works with numbers.
        std::memcpy(&word, reinterpret_cast<const void*>(address), sizeof word);
        return true;
    }

private:
    /// A word that starts in this range can be read directly.
    Address start_ = 0;
    uint64_t size_ = 0;
    Window* window_;
};

}  // namespace sonde::in_process
