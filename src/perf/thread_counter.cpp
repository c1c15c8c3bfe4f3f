#include <atomic>
#include <cerrno>

#include "perf/instructions.hpp"
#include "sonde/perf/counter.hpp"

namespace sonde::perf {
namespace {

/// The time since the kernel last wrote the page's times.
uint64_t time_since_update(const volatile perf_event_mmap_page& page, uint64_t cycles) noexcept {
    if (page.cap_user_time_short)
        cycles = page.time_cycles + ((cycles - page.time_cycles) & page.time_mask);
    // In two parts, since cycles times the multiplier would overflow.
    unsigned shift = page.time_shift & 63U;
    uint64_t multiplier = page.time_mult;
    uint64_t low = cycles & ((uint64_t{1} << shift) - 1);
    return page.time_offset + (cycles >> shift) * multiplier + (low * multiplier >> shift);
}

/// The hardware counts up from minus its period, in fewer than 64 bits.
uint64_t sign_extended(uint64_t value, unsigned width) noexcept {
    unsigned unused = (64 - width) & 63U;
    return static_cast<uint64_t>(static_cast<int64_t>(value << unused) >> unused);
}

}  // namespace

Result<ThreadCounter> ThreadCounter::open(Builder event, Kernel& kernel) {
    if (event.attributes().inherit)
        return Error{"a ThreadCounter cannot be inherited. Use a Counter", EINVAL, Cause::kInvalid};
    ask_for_user_access(event.attributes());
    auto counter = Counter::open(std::move(event), Scope::this_thread(), kernel);
    if (!counter) return counter.error();
    ThreadCounter opened(*std::move(counter), kernel);
    // Without its page it still has read(2).
    if (Event& own = opened.counter_.events()[0]; opened.counter_.is_one_event_ && own.map_ring(0))
        opened.page_ = own.page();
    return opened;
}

std::optional<Reading> ThreadCounter::read_in_user_space() const noexcept {
    if (page_ == nullptr || owner_ != std::this_thread::get_id()) return std::nullopt;
    const volatile perf_event_mmap_page& page = *page_;
    // The kernel writes the page while it has interrupted this thread, so only the compiler can put
    // these reads out of order. Being interrupted in every try takes a debugger's single steps.
    constexpr int kTries = 100;
    for (int tries = 0; tries < kTries; tries++) {
        uint32_t sequence = page.lock;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        uint32_t index = page.index;
        if (!page.cap_user_rdpmc || index == 0) return std::nullopt;
        Reading reading{static_cast<uint64_t>(page.offset), page.time_enabled, page.time_running};
        // Old times would scale it wrongly.
        if (!page.cap_user_time && reading.is_scaled()) return std::nullopt;
        uint64_t passed =
            page.cap_user_time ? time_since_update(page, kernel_->read_hardware_clock()) : 0;
        reading += {sign_extended(kernel_->read_hardware_counter(index - 1), page.pmc_width),
                    passed, passed};
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (page.lock == sequence && sequence % 2 == 0) return reading - counter_.baseline_;
    }
    return std::nullopt;
}

Result<Reading> ThreadCounter::read() const {
    if (auto reading = read_in_user_space()) return *reading;
    return counter_.read();
}

}  // namespace sonde::perf
