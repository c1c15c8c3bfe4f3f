#include "in_process/walking/map_keeper.hpp"

#include <algorithm>

#include "os/clock.hpp"
#include "tracking/system.hpp"

namespace sonde::in_process {
namespace {

constexpr uint64_t kTablesReadAtStart = 4 * kMiB;
/// Scans that no thread waits for take at most 1/kScanShare of the time.
constexpr int64_t kScanShare = 200;
/// The same for looking for moved code.
constexpr int64_t kLookShare = 1000;
/// A look can also be slow because the worker was preempted.
constexpr Nanoseconds kLongestRest = 200 * kMillisecond;

}  // namespace

MapKeeper::~MapKeeper() {
    if (withdraw()) return;
    // Leak the maps, since a stuck thread may still resume and read them.
    std::ignore = map_.release();
    for (Retired& retired : retired_) std::ignore = retired.map.release();
}

void MapKeeper::begin() {
    std::unique_ptr<CodeMap> map = scan();
    map->load_tables(kTablesReadAtStart);
    publish(std::move(map));
}

bool MapKeeper::withdraw() noexcept {
    exchange_.map = nullptr;
    Bell silent;
    for (Nanoseconds deadline = monotonic_now() + kSecond; !exchange_.leases.is_idle();) {
        if (monotonic_now() > deadline) return false;
        exchange_.requests.answer(exchange_.requests.latest());
        silent.wait(0, monotonic_now() + kMillisecond / 10);
    }
    return true;
}

std::unique_ptr<CodeMap> MapKeeper::scan() {
    Nanoseconds start = monotonic_now();
    exchange_.is_stale = false;
    std::unique_ptr<CodeMap> map = map_of(tracking::scan_mappings(own_pid()));
    next_unasked_scan_ = start + kScanShare * (monotonic_now() - start);
    return map;
}

std::unique_ptr<CodeMap> MapKeeper::map_of(std::span<const tracking::MappedFile> files) {
    tracking::AddressSpace space = files.empty() && map_ ? map_->space : tracking::AddressSpace();
    for (const tracking::MappedFile& file : files) {
        if (!tracking::is_side_file(file.path)) space.map(file, modules_.identify(file));
    }
    return CodeMap::of(space, files, map_.get());
}

/// A program can move other code over a library that is never unloaded, which handlers do not
/// check.
void MapKeeper::look_for_moved_code() {
    auto is_in_place = [](const Region& region) {
        return !region.permanent || region.has_its_path();
    };
    if (std::ranges::all_of(map_->regions, is_in_place)) return;
    std::vector<tracking::MappedFile> files = tracking::scan_mappings(own_pid());
    std::unique_ptr<CodeMap> map = map_of(files);
    if (files.empty() || map->has_same_code(*map_)) return;
    publish(std::move(map));
    Retired& old = retired_.back();
    auto replaces_permanent = [&](const tracking::MappedFile& file) {
        const Region* region = old.map->region_at(file.start);
        return region != nullptr && region->permanent &&
               old.map->space.compare(file) == tracking::AddressSpace::Agreement::kOther;
    };
    if (std::ranges::any_of(files, replaces_permanent))
        old.unchanged = old.map->space.confirmed_by(files);
}

void MapKeeper::publish(std::unique_ptr<CodeMap> map) {
    // The order ensures that every map has an owner whenever an allocation can throw.
    Retired& retired = retired_.emplace_back();
    retired.map = std::exchange(map_, std::move(map));
    exchange_.map = map_.get();
    retired.users = exchange_.leases.mark();
}

void MapKeeper::serve() {
    uint32_t ticket = exchange_.requests.latest();
    if (auto better = map_->with_wanted()) publish(std::move(better));
    if (exchange_.is_stale &&
        (!exchange_.requests.is_answered(ticket) || monotonic_now() >= next_unasked_scan_)) {
        auto map = scan();
        bool is_same = map->has_same_code(*map_);
        exchange_.futile_scans = is_same ? exchange_.futile_scans + 1 : 0;
        if (!is_same) publish(std::move(map));
    }
    exchange_.requests.answer(ticket);
}

void MapKeeper::drain(const std::function<void()>& read_samples) {
    if (Nanoseconds start = monotonic_now();
        map_ && exchange_.map != nullptr && start >= next_look_) {
        look_for_moved_code();
        next_look_ = start + std::min(kLookShare * (monotonic_now() - start), kLongestRest);
    }
    for (Retired& retired : retired_) {
        if (!retired.last_sample && retired.users && exchange_.leases.has_passed(*retired.users))
            retired.last_sample = exchange_.samples.end();
    }
    read_samples();
    retired_.remove_if([&](const Retired& retired) {
        return retired.last_sample && exchange_.samples.has_read_to(*retired.last_sample);
    });
}

const tracking::AddressSpace* MapKeeper::space_of(uint64_t version) {
    if (map_ && map_->version == version) return &map_->space;
    for (const Retired& retired : retired_) {
        if (retired.map && retired.map->version == version)
            return retired.unchanged ? &*retired.unchanged : &retired.map->space;
    }
    return nullptr;
}

}  // namespace sonde::in_process
