#include "in_process/state/label_clock.hpp"

#include "os/files/file.hpp"

namespace sonde::in_process {

LabelClock::LabelClock() {
    auto name =
        read_system_file("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    bool is_trusted = name && (*name == "tsc\n" || *name == "arch_sys_counter\n");
    source = is_trusted ? Source::kCounter : Source::kMonotonic;
    last_ = read_both();
}

LabelClock::Reading LabelClock::read_both() {
    // Keep the try with the smallest gap, since an interrupt may fall between the reads.
    Reading best;
    uint64_t best_gap = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        uint64_t before = stamp();
        Nanoseconds time = monotonic_now();
        uint64_t gap = stamp() - before;
        if (gap >= best_gap) continue;
        best = {time, before + gap / 2};
        best_gap = gap;
    }
    return best;
}

void LabelClock::calibrate() {
    Reading now = read_both();
    if (now.time - last_.time < kMillisecond / 20) return;
    stamps_per_nanosecond_ =
        static_cast<double>(now.stamp - last_.stamp) / static_cast<double>(now.time - last_.time);
    last_ = now;
}

uint64_t LabelClock::stamp_at(Nanoseconds time) const {
    auto since =
        static_cast<int64_t>(static_cast<double>(time - last_.time) * stamps_per_nanosecond_);
    return last_.stamp + static_cast<uint64_t>(since);
}

}  // namespace sonde::in_process
