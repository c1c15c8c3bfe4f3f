#include "sonde/perf/reading.hpp"

#include <linux/perf_event.h>

#include "perf/abi.hpp"

namespace sonde::perf {
namespace {

size_t size_of_member(uint64_t format) noexcept {
    return kWord + size_of_fields(format & (PERF_FORMAT_ID | kFormatLost));
}

size_t size_of_shared(uint64_t format) noexcept {
    return size_of_fields(format & (PERF_FORMAT_GROUP | kTimes));
}

}  // namespace

Result<uint64_t> Reading::value() const {
    if (time_running == 0 && raw_count == 0) {
        return Error{time_enabled == 0
                         ? "the counter never ran: it was not enabled while its target was on a CPU"
                         : "the counter never ran: the hardware had no room for it or its group. "
                           "Count fewer events at once",
                     0, Cause::kNeverRan};
    }
    if (!is_scaled() || time_running == 0) return raw_count;
    long double scaled = static_cast<long double>(raw_count) * time_enabled / time_running + 0.5L;
    return scaled < UINT64_MAX ? static_cast<uint64_t>(scaled) : UINT64_MAX;
}

size_t Readings::size_for(uint64_t format, size_t count) noexcept {
    return size_of_shared(format) + count * size_of_member(format);
}

size_t Readings::size() const noexcept {
    return (bytes.size() - std::min(size_of_shared(format), bytes.size())) / size_of_member(format);
}

Reading Readings::operator[](size_t index) const noexcept {
    size_t next = kWord;
    auto field = [&](uint64_t flag) {
        return (format & flag) != 0 ? bytes.load<uint64_t>((next += kWord) - kWord) : 0;
    };
    Reading reading;
    reading.time_enabled = field(PERF_FORMAT_TOTAL_TIME_ENABLED);
    reading.time_running = field(PERF_FORMAT_TOTAL_TIME_RUNNING);
    // A lone count comes before the times, and a group's counts after them.
    bool is_group = (format & PERF_FORMAT_GROUP) != 0;
    if (is_group) next += index * size_of_member(format);
    reading.raw_count = is_group ? field(PERF_FORMAT_GROUP) : bytes.load<uint64_t>(0);
    reading.id = field(PERF_FORMAT_ID);
    reading.lost = field(kFormatLost);
    return reading;
}

}  // namespace sonde::perf
