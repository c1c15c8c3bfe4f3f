#include "lib/core/heap.hpp"

#include "lib/core/host/host.hpp"

namespace sonde::lib {
namespace {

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
    heap::forget_samples();
    delete std::exchange(accounts, nullptr);
}

void reset_heap_after_fork() noexcept {
    accounts = nullptr;
    has_inherited = true;
    heap::reset_sampler_after_fork();
    heap::reset_outlet_after_fork();
}

void sample_heap(const Settings* settings) noexcept {
    heap::set_plan(settings != nullptr && !settings->paused
                       ? heap::Plan{settings->heap_interval, settings->counts_mappings}
                       : heap::Plan{});
}

heap::Accounts& heap_accounts(const Settings& settings) {
    if (accounts == nullptr) accounts = new heap::Accounts(settings.heap_interval, monotonic_now());
    return *accounts;
}

std::string unseen_memory_warning(const Settings& settings) {
    if (has_inherited || accounts == nullptr) return {};
    return heap::unseen_memory_warning(accounts->ledger, host::private_memory(),
                                       settings.counts_mappings);
}

}  // namespace sonde::lib
