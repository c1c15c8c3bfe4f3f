#include "lib/stub/channel.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

namespace sonde::stub {
namespace {

/// The recorder polls every few milliseconds. A writer that finds this many lanes full or busy
/// wakes it early.
constexpr size_t kQuietLanes = 4;

/// The recorder's heartbeat when a wait for it last timed out, with the top bit set.
constinit std::atomic<uint64_t> given_up_at = 0;

size_t lanes_for(RecordKind kind) noexcept {
    switch (kind) {
        case RecordKind::kStackPart:
        case RecordKind::kSample:
        case RecordKind::kAllocation:
        case RecordKind::kMarker: return kStackLanes;
        case RecordKind::kHeapChanges:
        case RecordKind::kUnsampled: return kChangeLanes;
        default: return kLaneCount;
    }
}

}  // namespace

constinit Channel channel;

Shared* map_segment(const Invitation& invitation) noexcept {
    // Once the recorder has exited, the path can name any file. Check it first, since even opening
    // a device has side effects.
    struct stat status{};
    if (!read_status(invitation.path.data(), status) || !S_ISREG(status.st_mode) ||
        status.st_size != sizeof(Shared))
        return nullptr;
    OpenFile file(AT_FDCWD, invitation.path.data(), O_RDWR);
    uint64_t token = 0;
    if (!file || file.read_at(0, &token, sizeof token) != sizeof token || token != invitation.token)
        return nullptr;
    long start = system_call(SYS_mmap, nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED,
                             file.descriptor(), 0);
    if (start < 0) return nullptr;
    system_call(SYS_madvise, start, sizeof(Shared), MADV_DONTDUMP);
    return reinterpret_cast<Shared*>(start);  // NOLINT(performance-no-int-to-ptr)
}

void unmap_segment(Shared* shared) noexcept { system_call(SYS_munmap, shared, sizeof(Shared)); }

uint64_t draw_id() noexcept {
    // Each segment has a random token.
    return channel.invitation.token + channel.shared->sequence.fetch_add(1);
}

bool is_own_process() noexcept {
    long pid = system_call(SYS_getpid);
    return pid < 0 || pid == channel.pid;
}

void wake_recorder() noexcept {
    std::atomic<uint32_t>& bell = channel.shared->bell;
    if (bell.load() == Shared::kRung || bell.exchange(Shared::kRung) != Shared::kAsleep) return;
    futex_wake(bell);
    if (!assists_perf() || channel.shared->parks(channel.pid)) return;
    // This recorder may wait for perf's records, and gets one when a thread is given the name that
    // it has already.
    if (Name name = own_name(); name[0] != '\0')
        system_call(SYS_prctl, PR_SET_NAME, name.data(), 0, 0, 0);
}

bool await_recorder(Nanoseconds patience) noexcept {
    constexpr uint64_t kGivenUp = uint64_t{1} << 63;
    constexpr Nanoseconds kPollInterval = 10 * kMillisecond;
    Shared& shared = *channel.shared;
    uint32_t round = shared.rounds;
    uint32_t heartbeat = shared.heartbeat;
    if (given_up_at == (kGivenUp | heartbeat)) return false;
    for (Nanoseconds deadline = now() + patience; is_recording();) {
        shared.has_waiters = 1;
        wake_recorder();
        futex_wait(shared.rounds, round, kPollInterval);
        if (shared.rounds != round) return true;
        if (uint32_t latest = shared.heartbeat; std::exchange(heartbeat, latest) != latest)
            deadline = now() + patience;
        if (now() >= deadline) break;
    }
    given_up_at = kGivenUp | heartbeat;
    return false;
}

RecordWriter::RecordWriter(RecordKind kind, size_t size) noexcept : kind_(kind) {
    if (!is_recording()) return;
    Shared& shared = *channel.shared;
    size += sizeof(RecordHeader);
    for (size_t i = 0, count = lanes_for(kind); i < count; i++) {
        if (i == kQuietLanes) wake_recorder();
        Lane& lane = shared.lanes[i];
        uint64_t nobody = 0;
        if (lane.used.load(std::memory_order_relaxed) + size > Lane::kSize ||
            !lane.holder.compare_exchange_strong(nobody, channel.program))
            continue;
        if (uint32_t used = lane.used; used + size <= Lane::kSize) {
            lane_ = &lane;
            start_ = &shared.records[i][used];
            end_ = start_ + sizeof(RecordHeader);
            return;
        }
        lane.holder.store(0, std::memory_order_release);
    }
}

RecordWriter::~RecordWriter() {
    if (lane_ != nullptr) lane_->holder.store(0, std::memory_order_release);
}

void RecordWriter::add(const void* bytes, size_t size) noexcept {
    if (size != 0) std::memcpy(end_, bytes, size);
    end_ += size;
}

void RecordWriter::commit() noexcept {
    Shared& shared = *channel.shared;
    auto size = static_cast<uint32_t>(end_ - start_);
    RecordHeader header{.size = size,
                        .kind = kind_,
                        .program = channel.program,
                        .time = kind_ != RecordKind::kStackPart ? now() : 0,
                        .tid = own_tid()};
    header.sequence = shared.sequence.fetch_add(1);
    std::memcpy(start_, &header, sizeof header);
    auto offset =
        static_cast<uint32_t>(start_ - shared.records[lane_ - shared.lanes.data()].data());
    lane_->used.store(offset + (size + 7) / 8 * 8, std::memory_order_release);
}

}  // namespace sonde::stub
