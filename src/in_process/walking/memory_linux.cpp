// Signal-safe: no lock or allocation.
#include <linux/futex.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "in_process/signals/system_call.hpp"
#include "in_process/state/threads.hpp"
#include "in_process/walking/memory.hpp"

extern "C" void* __libc_stack_end;

namespace sonde::in_process {
namespace {

constexpr uint64_t kPage = 4096;
/// The kernel maps nothing else within 128 MiB of the main stack's top.
constexpr uint64_t kMaxStackSize = 64 * kMiB;

/// The calling thread's stack is readable from `known_low` up, and `guard` below it is not.
SONDE_THREAD_LOCAL Address known_low = 0;
SONDE_THREAD_LOCAL Address guard = 0;

constinit std::atomic<bool> knows_filters = false;

/// The fallback for where seccomp may forbid copying through the kernel. Another thread could unmap
/// a page between the check and the read, but not a page that this thread is really using.
[[gnu::no_sanitize_address]] Bytes read_checked_pages(Address start,
                                                      std::span<uint8_t> buffer) noexcept {
    size_t done = 0;
    for (; done < buffer.size(); done++) {
        Address at = start + done;
        if ((done == 0 || at % kPage == 0) && !is_readable(at / kPage * kPage)) break;
        buffer[done] =
            *reinterpret_cast<const volatile uint8_t*>(at);  // NOLINT(performance-no-int-to-ptr)
    }
    return buffer.first(done);
}

/// Where the stack that holds `address` ends, if it is the main thread's or this thread's own.
Address top_of_stack(Address address) noexcept {
    auto main_top = reinterpret_cast<Address>(__libc_stack_end);
    if (main_top - address < kMaxStackSize) return main_top;
    // glibc puts a thread's descriptor at the top of its stack, and a guard page at the bottom.
    auto top = static_cast<Address>(::pthread_self());
    if (top - address >= kMaxStackSize || address < guard) return 0;
    if (known_low == 0) {
        // The main thread's descriptor is elsewhere, among mappings that may go.
        if (own_tid() == own_pid()) return 0;
        known_low = top / kPage * kPage;
    }
    for (; address < known_low; known_low -= kPage) {
        if (is_readable(known_low - kPage)) continue;
        guard = known_low;
        return 0;
    }
    return top;
}

}  // namespace

bool holds_safely(Address start, Bytes expected) noexcept {
    for (size_t at = 0; at + sizeof(uint32_t) <= expected.size(); at += sizeof(uint32_t)) {
        uint32_t word = 0;
        std::memcpy(&word, &expected[at], sizeof word);
        // This futex operation compares the word without faulting, and wakes and requeues no
        // waiter.
        if (system_call(SYS_futex, start + at, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, &word, word) != 0)
            return false;
    }
    return true;
}

void trust_known_filters() noexcept { knows_filters = true; }

Bytes read_safely(Address start, std::span<uint8_t> buffer) noexcept {
    // A filter that we have not seen may kill the process for so unusual a call.
    if (!knows_filters && system_call(SYS_prctl, PR_GET_SECCOMP) != 0)
        return read_checked_pages(start, buffer);
    iovec into{buffer.data(), buffer.size()};
    iovec from{reinterpret_cast<void*>(start), buffer.size()};  // NOLINT(performance-no-int-to-ptr)
    // Use the tid, since the pid stops working when the main thread exits.
    long size = system_call(SYS_process_vm_readv, own_tid(), &into, 1, &from, 1, 0);
    if (size >= 0) return buffer.first(static_cast<size_t>(size));
    return size == -EFAULT ? Bytes{} : read_checked_pages(start, buffer);
}

bool Window::read(Address address, uint64_t& word) noexcept {
    if (held_.size() < sizeof word || address - start_ > held_.size() - sizeof word) {
        // A frame's saved registers lie below its return address, which is read first.
        constexpr uint64_t kBehind = 256;
        start_ = std::max(address - kBehind, address / kPage * kPage);
        if (start_ > address) start_ = address;
        held_ = read_safely(start_, buffer_);
        if (held_.size() < address - start_ + sizeof word) return false;
    }
    std::memcpy(&word, &held_[address - start_], sizeof word);
    return true;
}

[[gnu::hot]] LiveStack::LiveStack(Address stack_pointer, Window& window) noexcept
    : window_(&window) {
    window.clear();
    Address top = top_of_stack(stack_pointer);
    if (top < stack_pointer + sizeof(uint64_t)) return;
    start_ = stack_pointer;
    size_ = top - stack_pointer - (sizeof(uint64_t) - 1);
}

}  // namespace sonde::in_process
