// `post_marker` is signal-safe: no lock or allocation.
#include "lib/core/markers.hpp"

#include "base/byte_reader.hpp"
#include "in_process/state/ring.hpp"
#include "in_process/state/threads.hpp"

namespace sonde::lib {
namespace {

/// A record in the ring is this, the name, the text, and the thread's packed labels.
struct MarkerHeader {
    Nanoseconds start;
    Nanoseconds end;
    uint32_t tid;
    uint16_t name_size;
    uint16_t text_size;
    in_process::ThreadName thread;
};

constinit in_process::RecordRing ring(512 * kKiB);
constinit std::atomic<bool> is_wanted = false;
/// The present second in the upper half, and its count of markers in the lower.
constinit std::atomic<uint64_t> recent = 0;

bool is_within_rate(Nanoseconds now) noexcept {
    auto second = static_cast<uint64_t>(now / kSecond);
    uint64_t seen = recent.load(std::memory_order_relaxed);
    if (seen >> 32 < second)
        recent.compare_exchange_strong(seen, second << 32, std::memory_order_relaxed);
    return (recent.fetch_add(1, std::memory_order_relaxed) & UINT32_MAX) < kMaxMarkersPerSecond;
}

}  // namespace

bool post_marker(std::string_view name, std::string_view text, Nanoseconds start,
                 Nanoseconds end) noexcept {
    if (!is_wanted) return true;
    if (!is_within_rate(std::max(start, end))) {
        ring.count_dropped();
        return false;
    }
    MarkerHeader header{start,
                        end,
                        in_process::own_tid(),
                        static_cast<uint16_t>(name.size()),
                        static_cast<uint16_t>(text.size()),
                        in_process::ThreadName::current()};
    in_process::ThreadLabels::Packed buffer;
    std::string_view labels;
    if (const in_process::ThreadSlot* slot = in_process::mine(in_process::current_slot))
        labels = slot->labels.read(in_process::ThreadLabels::kPresent, buffer).value_or("");
    bool is_kept = ring.push({in_process::bytes_of(std::span(&header, 1)), as_bytes(name),
                              as_bytes(text), as_bytes(labels)});
    if (ring.is_filling()) in_process::doorbell.ring();
    return is_kept;
}

void want_markers(bool wanted) noexcept { is_wanted = wanted && ring.prepare(); }

void drain_markers(tracking::Tracker& tracker, uint32_t pid) {
    Buffer record;
    for (uint64_t end = ring.end(); ring.pop(end, record);) {
        ByteReader reader(record);
        auto header = reader.read<MarkerHeader>();
        journal::MarkerEvent marker{.start = header.start,
                                    .end = header.end,
                                    .name = std::string(as_text(reader.take(header.name_size))),
                                    .text = std::string(as_text(reader.take(header.text_size)))};
        tracking::Moment moment{pid, header.tid, header.start};
        tracker.mark(moment, std::move(marker), as_text(reader.take(reader.remaining())));
        // The thread may have ended by now.
        if (!header.thread.view().empty() && tracker.find(pid)->threads.contains(header.tid))
            tracker.rename(moment, header.thread.view());
    }
    if (uint64_t dropped = ring.take_dropped(); dropped != 0)
        tracker.sink().write(journal::LossEvent{journal::LossCause::kMarkers, dropped});
}

void reset_markers_after_fork() noexcept {
    is_wanted = false;
    ring.reset();
}

}  // namespace sonde::lib
