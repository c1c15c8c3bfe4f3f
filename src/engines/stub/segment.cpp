#include "engines/stub/segment.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "os/clock.hpp"
#include "os/random.hpp"

namespace sonde::engines::stub {
namespace {

constexpr uint32_t kFirstFallbackCopy = 16 * kKiB;

/// Raises the soft RLIMIT_FSIZE during the resize, since that limit also applies to shared memory.
int resize_past_limit(int file) {
    rlimit limit{};
    ::getrlimit(RLIMIT_FSIZE, &limit);
    rlimit highest{limit.rlim_max, limit.rlim_max};
    if (limit.rlim_max < sizeof(Shared)) return EFBIG;
    ::setrlimit(RLIMIT_FSIZE, &highest);
    // A file that cannot be sealed is in a file system, where writing a page raises SIGBUS if no
    // space is left. So allocate its space now.
    int error = ::fcntl(file, F_GET_SEALS) != 0 ? ::posix_fallocate(file, 0, sizeof(Shared))
                : ::ftruncate(file, sizeof(Shared)) != 0 ? errno
                                                         : 0;
    ::setrlimit(RLIMIT_FSIZE, &limit);
    return error;
}

timespec to_timespec(Nanoseconds time) { return {time / kSecond, time % kSecond}; }

}  // namespace

void wake_all(const std::atomic<uint32_t>& futex) {
    ::syscall(SYS_futex, &futex, FUTEX_WAKE, INT_MAX);
}

Result<std::unique_ptr<Segment>> Segment::create(Handle file, Settings settings) {
    constexpr std::string_view kWhat = "cannot make memory to share with the command";
    if (int error = file ? resize_past_limit(file.get()) : errno) return system_error(kWhat, error);
    ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    SONDE_ASSIGN(std::string random, random_name(sizeof settings.token - 1));
    // Program ids count up from the token. The leading 1 keeps them from being 0 or
    // Lane::kRecorder.
    settings.token = parse_number("1" + random, 16).value_or(0);
    void* start =
        ::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (start == MAP_FAILED) return system_error(kWhat, errno);
    // The child processes that parse debug information must not see the command's stacks.
    ::madvise(start, sizeof(Shared), MADV_DONTFORK);
    auto& shared = *static_cast<Shared*>(start);
    shared.fallback_copy_size = kFirstFallbackCopy;
    shared.settings = settings;
    return std::make_unique<Segment>(std::move(file), shared, settings.token);
}

Segment::~Segment() {
    shared_.is_over = 1;
    ::munmap(&shared_, sizeof shared_);
}

void Segment::find_records(size_t lane, uint64_t end) {
    uint32_t used = std::min(shared_.lanes[lane].used.load() / 8 * 8, Lane::kSize);
    for (uint32_t& at = read_[lane]; at < used;) {
        const uint8_t* start = &shared_.records[lane][at];
        RecordHeader header;
        if (used - at >= sizeof header) std::memcpy(&header, start, sizeof header);
        if (header.size < sizeof header || header.size > used - at ||
            header.sequence > shared_.sequence) {
            at = used;  // The program has written over it.
            return;
        }
        if (header.sequence >= end) return;
        found_.push_back({header, {start + sizeof header, header.size - sizeof header}});
        at += (header.size + 7) / 8 * 8;
    }
}

void Segment::empty_lane(size_t lane, uint32_t wiped) {
    if (read_[lane] == 0) return;
    std::memset(shared_.records[lane].data() + wiped, 0, read_[lane] - wiped);
    Lane& state = shared_.lanes[lane];
    if (uint64_t nobody = 0; !state.holder.compare_exchange_strong(nobody, Lane::kRecorder)) return;
    if (state.used <= read_[lane]) state.used = read_[lane] = 0;
    state.holder = 0;
}

size_t Segment::drain(uint64_t end, const Reader& read) {
    constexpr size_t kRecordsPerHeartbeat = 64;
    std::array<uint32_t, kLaneCount> wiped = read_;
    found_.clear();
    drained_to_ = end;
    for (size_t lane = 0; lane < kLaneCount; lane++) find_records(lane, end);
    auto sequence_of = [](const Found& found) { return found.header.sequence; };
    if (!std::ranges::is_sorted(found_, {}, sequence_of))
        std::ranges::sort(found_, {}, sequence_of);
    for (size_t i = 0; i < found_.size(); i++) {
        if (i % kRecordsPerHeartbeat == 0) shared_.heartbeat++;
        read(found_[i].header, found_[i].body);
    }
    for (size_t lane = 0; lane < kLaneCount; lane++) empty_lane(lane, wiped[lane]);
    shared_.heartbeat++;
    shared_.rounds++;
    if (shared_.has_waiters.exchange(0) != 0) wake_all(shared_.rounds);
    return found_.size();
}

void Segment::reclaim_lanes(const std::function<bool(uint64_t)>& is_running) {
    for (size_t lane = 0; lane < kLaneCount; lane++) {
        uint64_t holder = shared_.lanes[lane].holder;
        if (holder == 0 || is_running(holder)) holder = 0;
        if (std::exchange(last_holders_[lane], holder) != holder || holder == 0) continue;
        shared_.lanes[lane].holder.compare_exchange_strong(holder, 0);
    }
}

std::optional<Parked> Segment::next_parked() {
    shared_.heartbeat++;
    size_t used = std::min<size_t>(shared_.parking_slots_used, kParkingSlotCount);
    for (ParkingSlot& slot : std::span(shared_.parking_slots).first(used)) {
        uint32_t state = slot.state;
        if (state % ParkingSlot::kPhases != ParkingSlot::kParked ||
            !slot.state.compare_exchange_strong(state, state + 1))
            continue;
        Parked parked{slot.pid, slot.tid, slot.registers, slot.weight, &slot, state + 1};
        slot.registers = {};
        return parked;
    }
    return std::nullopt;
}

bool Parked::release() const {
    uint32_t taken = state;
    if (!slot->state.compare_exchange_strong(taken, ParkingSlot::vacated(state))) return false;
    wake_all(slot->state);
    return true;
}

void Segment::wait(std::span<const std::unique_ptr<Segment>> segments, Nanoseconds timeout) {
    // As in <linux/futex.h> from Linux 5.16 on.
    struct Waiter {
        uint64_t value;
        const void* address;
        uint32_t flags;
        uint32_t reserved;
    };
    constexpr uint32_t kFourBytes = 2;
    constexpr long kFutexWaitv = 449;
    std::vector<Waiter> waiters;
    bool has_rung = false;
    for (const auto& segment : segments) {
        has_rung |= segment->shared_.bell.exchange(Shared::kAsleep) == Shared::kRung;
        waiters.push_back({Shared::kAsleep, &segment->shared_.bell, kFourBytes});
    }
    if (!has_rung && waiters.size() > 1) {
        timespec until = to_timespec(monotonic_now() + timeout);
        has_rung = ::syscall(kFutexWaitv, waiters.data(), waiters.size(), 0, &until,
                             CLOCK_MONOTONIC) >= 0 ||
                   (errno != ENOSYS && errno != EPERM);
        // Without futex_waitv, wait on the first segment only, and poll the others often.
        timeout = std::min(timeout, 2 * kMillisecond);
    }
    if (timespec time = to_timespec(timeout); !has_rung)
        ::syscall(SYS_futex, waiters[0].address, FUTEX_WAIT, Shared::kAsleep, &time);
    for (const auto& segment : segments) segment->shared_.bell = Shared::kAwake;
}

}  // namespace sonde::engines::stub
