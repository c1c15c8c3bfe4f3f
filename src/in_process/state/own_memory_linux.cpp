#include "in_process/state/own_memory.hpp"

#include <sys/syscall.h>

#include <array>
#include <atomic>

#include "in_process/signals/system_call.hpp"

namespace sonde::in_process {
namespace {

constexpr uint64_t kSmallestPage = 4096;
/// An entry holds the count of pages in this many low bits, and the first page's number above them.
constexpr int kCountBits = 24;

/// 0 where an entry is free.
constinit std::array<std::atomic<uint64_t>, 2048> own_mappings{};
constinit std::atomic<bool> unlocks_new_mappings = false;

uint64_t entry_for(const void* start, size_t size) noexcept {
    return reinterpret_cast<Address>(start) / kSmallestPage << kCountBits |
           (size + kSmallestPage - 1) / kSmallestPage % (uint64_t{1} << kCountBits);
}

void replace_entry(uint64_t present, uint64_t wanted) noexcept {
    for (std::atomic<uint64_t>& entry : own_mappings) {
        if (uint64_t seen = entry; seen == present && entry.compare_exchange_strong(seen, wanted))
            return;
    }
}

}  // namespace

void note_own_mapping(const void* start, size_t size) noexcept {
    replace_entry(0, entry_for(start, size));
    if (unlocks_new_mappings) system_call(SYS_munlock, start, size);
}

void forget_own_mapping(const void* start, size_t size) noexcept {
    replace_entry(entry_for(start, size), 0);
}

void for_each_own_mapping(const std::function<void(Address, Address)>& visit) {
    for (uint64_t entry : own_mappings) {
        Address start = (entry >> kCountBits) * kSmallestPage;
        if (entry != 0) visit(start, start + entry % (uint64_t{1} << kCountBits) * kSmallestPage);
    }
}

void unlock_future_own_mappings() noexcept { unlocks_new_mappings = true; }

}  // namespace sonde::in_process
