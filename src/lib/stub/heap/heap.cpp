// The stub's outlet for the heap sampler, which it shares with libsonde-heap.
#include "lib/stub/heap/heap.hpp"

#include <dlfcn.h>

#include "heap/outlet.hpp"
#include "heap/sampler.hpp"
#include "in_process/walking/context.hpp"
#include "lib/core/host/leak_checker.hpp"
#include "lib/heap/sanitizer_linux.hpp"
#include "lib/stub/stacks.hpp"

namespace sonde::stub {
namespace {

constinit std::atomic<uint64_t> dropped_samples = 0;

/// How long an allocation waits for an unresponsive recorder. After one timeout, allocations are
/// counted without stacks. The wait is longer with a small sampling interval, which suggests that
/// every stack matters.
Nanoseconds patience() noexcept {
    return channel.shared->settings.heap_interval < 16 * kKiB ? 500 * kMillisecond
                                                              : 100 * kMillisecond;
}

/// The process's `last_change_of` when the recorder found no runtime in it.
constinit std::atomic<uint64_t> native_since = UINT64_MAX;

/// Waits until the recorder has read the frames of the thread's runtime, if there is one.
void hold_still(uint64_t hold, uint64_t last_change) noexcept {
    std::atomic<uint64_t>& answer = channel.shared->hold_answer_for(own_tid());
    // The round that is going on may have missed the record, and another thread can take the
    // answer's place.
    for (int rounds = 0; rounds < 2 && answer / 2 != hold && await_recorder(patience());) rounds++;
    if (answer == 2 * hold) native_since = last_change;
}

bool try_to_add(heap::Kind kind, Address start, AllocationRecord& record) noexcept {
    auto post = [&](uint64_t id, Nanoseconds /*time*/) {
        record.id = id;
        return !heap::registry.has_changes() &&
               send_with_labels(record.kKind, &record, sizeof record);
    };
    return send_stack(record.stack, true) &&
           heap::registry.add(kind, start, record.size, post) == heap::Registry::Outcome::kAdded;
}

}  // namespace

uint32_t examine_allocator() noexcept {
    Dl_info first{};
    Dl_info own{};
    ::dladdr(::dlsym(RTLD_DEFAULT, "malloc"), &first);
    ::dladdr(&channel, &own);
    if (first.dli_fbase == own.dli_fbase && !lib::has_leak_checker()) return 0;
    return allocation::has_sanitizer() ? StartRecord::kSanitizedAllocator
                                       : StartRecord::kOtherAllocator;
}

void start_heap() noexcept { pause_heap(false); }

void pause_heap(bool is_paused) noexcept {
    if (is_paused || !is_recording()) return heap::set_plan({});
    const Settings& settings = channel.shared->settings;
    heap::set_plan({settings.heap_interval, settings.counts_mappings != 0});
}

void reset_heap_after_fork() noexcept {
    dropped_samples = 0;
    heap::reset_sampler_after_fork();
}

uint64_t flush_heap() noexcept {
    if (!heap::outlet::may_enter()) return 0;
    in_process::HostStateGuard host_state;
    size_t left = 0;
    do {
        heap::registry.take_changes([&](std::span<const heap::Change> changes) {
            size_t taken = heap::outlet::offer(changes);
            left = changes.size() - taken;
            return taken;
        });
    } while (left != 0 && await_recorder(patience()));
    return left + dropped_samples.exchange(0);
}

const in_process::StubLink::Pools kPools{
    [](const void* block, size_t size, const void* caller) {
        heap::count(heap::Kind::kPool, block, size, caller);
    },
    [](const void* block) {
        if (heap::may_be_sampled(heap::Kind::kPool, block)) heap::release(heap::Kind::kPool, block);
    },
    [](const void* start, size_t size) { heap::release_range(heap::Kind::kPool, start, size); },
    [] { heap::Ignoring::begin(); }, [] { heap::Ignoring::end(); }};

}  // namespace sonde::stub

namespace sonde::heap {

using namespace sonde::stub;

void outlet::take_sample(Kind kind, Address start, size_t size, Address caller) noexcept {
    if (!is_recording()) return set_plan({});
    if (!is_own_process()) return;
    in_process::HostStateGuard host_state;
    in_process::SavedRegisters saved;
    in_process::save_registers(saved);
    AllocationRecord record{{in_process::read_registers(saved)}, 0, size, caller, raw(kind)};
    uint64_t last_change = channel.shared->last_change_of(channel.pid);
    bool holds = channel.shared->settings.reads_runtimes != 0 && native_since != last_change;
    volatile uint64_t hold = record.hold = holds ? channel.shared->sequence.fetch_add(1) + 1 : 0;
    record.hold_address = reinterpret_cast<Address>(&hold);
    // Other threads may take the buffer space that the recorder frees, so try several times.
    constexpr int kMostTries = 8;
    for (int tries = 0; tries < kMostTries; tries++) {
        if (try_to_add(kind, start, record)) {
            if (holds) hold_still(record.hold, last_change);
            hold = 0;
            return;
        }
        if (!await_recorder(patience())) break;
    }
    if (!registry.add_without_stack(kind, start, size, own_tid())) dropped_samples++;
}

size_t outlet::offer(std::span<const Change> changes) noexcept {
    constexpr size_t kMostAtOnce = 1024;
    // A child that was forked without fork handlers is not recorded, so discard its changes.
    if (!is_recording() || !is_own_process()) return changes.size();
    size_t taken = 0;
    while (taken < changes.size()) {
        auto batch = changes.subspan(taken, std::min(changes.size() - taken, kMostAtOnce));
        HeapChangesRecord record{dropped_samples};
        if (!send(record, {{reinterpret_cast<const char*>(batch.data()), batch.size_bytes()}}))
            break;
        dropped_samples -= record.dropped;
        taken += batch.size();
    }
    return taken;
}

}  // namespace sonde::heap
