#include "heap/ledger.hpp"

#include <algorithm>

namespace sonde::heap {
namespace {

/// Shrinks a hash table that is mostly empty, since erasing never frees buckets.
template <class Table>
void trim(Table& table) {
    constexpr size_t kSmall = 1024;
    if (table.bucket_count() > 8 * (table.size() + kSmall)) table.rehash(0);
}

}  // namespace

Ledger::Ledger(uint64_t interval, uint64_t seed, Nanoseconds start)
    : interval_(interval), random_(seed), heap_id_(random_.next()), start_(start) {}

void Ledger::update_peak(Group& group) const {
    if (std::exchange(group.peaks, peaks_) != peaks_)
        group.event.live.peak_bytes = group.event.live.bytes;
}

void Ledger::change(Group& group, poisson::Estimate by, Nanoseconds time) {
    if (changed_.empty()) epoch_end_ = time + std::max((time - start_) / 50, 10 * kMillisecond);
    if (!std::exchange(group.has_changed, true)) changed_.push_back(&group);
    update_peak(group);
    group.event.live.bytes += by.bytes;
    group.event.live.objects += by.objects;
    live_bytes_ += by.bytes;
    if (live_bytes_ > peak_bytes_) reset_peak();

    if (time >= time_slice_end_) {
        close_time_slice();
        time_slice_end_ = time + std::max((time - start_) / 200, kMillisecond / 5);
    }
    last_ = {time, live_bytes_};
    if (!high_ || live_bytes_ > high_->bytes) high_ = last_;
}

void Ledger::reset_peak() {
    peaks_++;
    peak_bytes_ = live_bytes_;
    highest_bytes_ = std::max(highest_bytes_, live_bytes_);
}

void Ledger::close_time_slice() {
    if (!high_) return;
    curve_.push_back(*high_);
    if (last_.bytes != high_->bytes) curve_.push_back(last_);
    high_.reset();
}

void Ledger::allocate(uint64_t id, uint64_t size, Nanoseconds time, std::string_view site,
                      bool was_certain) {
    auto found = open_.find(site);
    if (found == open_.end()) {
        Group& added = groups_[++group_count_];
        added = {std::string(site), {.group = group_count_, .time = time}};
        found = open_.emplace(added.site, &added).first;
    }
    Group& group = *found->second;
    poisson::Estimate weight = estimate_from(size, was_certain ? 1 : interval_, random_);
    samples_[id] = {&group, size, weight};
    sample_count_++;
    group.blocks++;
    group.event.bytes += weight.bytes;
    group.event.objects += weight.objects;
    change(group, weight, time);
}

void Ledger::release(uint64_t id, uint64_t size, Nanoseconds time) {
    auto found = samples_.find(id);
    if (found == samples_.end()) return;
    Sample& sample = found->second;
    Group& group = *sample.group;
    poisson::Estimate freed = sample.weight;
    if (size < sample.size) {
        double part = static_cast<double>(size) / static_cast<double>(sample.size);
        // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative, and llround needs libm
        freed = {static_cast<int64_t>(part * static_cast<double>(freed.bytes) + 0.5), 0};
        sample.size -= size;
        sample.weight.bytes -= freed.bytes;
    } else {
        samples_.erase(found);
        group.blocks--;
    }
    group.freed_at = time;
    change(group, {-freed.bytes, -freed.objects}, time);
}

bool Ledger::is_epoch_over(Nanoseconds time) const {
    return !changed_.empty() && time >= epoch_end_;
}

void Ledger::settle(const Books& books) {
    if (changed_.empty()) return;
    open_ = {};
    if (std::exchange(settled_peaks_, peaks_) != peaks_)
        books.sink.write(journal::PeakEvent{books.process});
    for (Group* group : std::exchange(changed_, {})) {
        update_peak(*group);
        journal::AllocationEvent& event = group->event;
        if (!std::exchange(group->is_declared, true)) books.declare(event, group->site);
        if (group->freed_at != 0)
            books.sink.write(
                journal::FreeEvent{books.process, event.group, group->freed_at, event.live});
        event.bytes = event.objects = 0;
        group->has_changed = false;
        if (group->blocks == 0) groups_.erase(uint64_t{event.group});
    }
    close_time_slice();
    for (Point point : std::exchange(curve_, {}))
        books.sink.write(journal::HeapSizeEvent{books.process, point.time, point.bytes});
    trim(samples_);
    trim(groups_);
}

void Ledger::redeclare(const Books& books, Nanoseconds time) {
    books.sink.write(journal::HeapEvent{books.process, heap_id_});
    settle(books);
    if (std::exchange(settled_peaks_, peaks_) != peaks_)
        books.sink.write(journal::PeakEvent{books.process});
    for (auto& [id, group] : groups_) {
        update_peak(group);
        books.declare(group.event, group.site);
    }
    books.sink.write(journal::HeapSizeEvent{books.process, time, live_bytes_});
}

}  // namespace sonde::heap
