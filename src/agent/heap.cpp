#include "agent/heap.hpp"

#include "agent/host.hpp"

namespace sonde::agent {
namespace {

namespace heap = engines::heap;

constinit heap::Accounts* accounts = nullptr;
/// Whether the process has memory from before the samples began, as a forked child does.
constinit bool has_inherited = false;

}  // namespace

std::string heap_warning(const Settings& settings) {
    if (settings.heap_interval == 0) return {};
    const char* cause = intercept_allocations();
    return cause == nullptr ? "" : format("malloc cannot be intercepted: {}", cause);
}

Result<> prepare_heap(const Settings& settings) {
    discard_heap();
    has_inherited = !settings.starts_with_program;
    if (settings.heap_interval == 0 || heap::exchange.prepare()) return {};
    return Error{"there is no memory for heap profiling", SONDE_ERROR_MEMORY};
}

void discard_heap() noexcept {
    heap::registry.clear();
    delete std::exchange(accounts, nullptr);
}

void reset_heap_after_fork() noexcept {
    accounts = nullptr;
    has_inherited = true;
    heap::reset_sampler_after_fork();
}

void sample_heap(const Settings* settings) noexcept {
    heap::set_plan(settings != nullptr && !settings->paused
                       ? heap::Plan{settings->heap_interval, settings->counts_mappings}
                       : heap::Plan{});
}

heap::Accounts& heap_accounts(const Settings& settings) {
    if (accounts == nullptr) accounts = new heap::Accounts(settings.heap_interval);
    return *accounts;
}

std::string unseen_memory_warning(const Settings& settings) {
    // Allocators waste less than this, and so do stacks and variables, as a rule.
    constexpr uint64_t kWasteFactor = 2;
    constexpr uint64_t kOtherMemory = 32 * kMiB;
    constexpr uint64_t kOwnPerSample = 512;
    constexpr uint64_t kIntervalsOfChance = 20;
    if (has_inherited || accounts == nullptr) return {};
    uint64_t resident = host::private_memory();
    auto seen = static_cast<uint64_t>(accounts->ledger.highest_bytes());
    uint64_t interval = settings.heap_interval;
    if (resident < kWasteFactor * seen + kOtherMemory + kIntervalsOfChance * interval +
                       seen / std::max<uint64_t>(interval, 16) * kOwnPerSample)
        return {};
    return format(
        "has {} of private memory, and at most {} of it was seen. It may have an allocator of its "
        "own{}",
        size_text(resident), size_text(seen),
        settings.counts_mappings ? "" : ": try --heap-mmap, or SONDE_HEAP_MMAP=1");
}

}  // namespace sonde::agent
