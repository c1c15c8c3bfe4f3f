#include "import/perf_data/backlog.hpp"

#include <algorithm>

namespace sonde::perf_data {

Result<> Backlog::add(Bytes record, Index event, Nanoseconds time, Home home) {
    if (time != 0) earliest_ = std::min(earliest_, time);
    newest_ = std::max(newest_, time);
    Entry entry{time, event, static_cast<uint16_t>(record.size()), home};
    if (record.size() <= free_memory_) {
        free_memory_ -= record.size();
        entry.bytes = std::make_unique_for_overwrite<uint8_t[]>(record.size());
        std::ranges::copy(record, entry.bytes.get());
    } else if (home.file == nullptr) {
        if (!spill_) {
            SONDE_ASSIGN(spill_, File::temporary());
        }
        SONDE_TRY(spill_->write(record));
        entry.home = {&*spill_,
                      FileOffset{std::exchange(spill_size_, spill_size_ + record.size())}};
        spilled_++;
    }
    entries_.push_back(std::move(entry));
    return {};
}

Result<> Backlog::finish_round(const Take& take) {
    Nanoseconds until = std::exchange(newest_of_last_round_, newest_);
    return until != 0 ? release(until, take) : Result<>();
}

Result<> Backlog::release(Nanoseconds until, const Take& take) {
    if (!std::ranges::is_sorted(entries_, {}, &Entry::time))
        std::ranges::stable_sort(entries_, {}, &Entry::time);
    auto end = std::ranges::upper_bound(entries_, until, {}, &Entry::time);
    for (const Entry& entry : std::span(entries_.begin(), end)) {
        if (entry.bytes) {
            take({entry.bytes.get(), entry.size}, entry.event, entry.time);
            free_memory_ += entry.size;
            continue;
        }
        scratch_.resize(entry.size);
        SONDE_TRY(entry.home.file->read_at(entry.home.offset, scratch_));
        take(scratch_, entry.event, entry.time);
        spilled_ -= spill_ && entry.home.file == &*spill_ ? 1 : 0;
    }
    entries_.erase(entries_.begin(), end);
    return spilled_ == 0 && std::exchange(spill_size_, 0) != 0 ? spill_->truncate(0) : Result<>();
}

}  // namespace sonde::perf_data
