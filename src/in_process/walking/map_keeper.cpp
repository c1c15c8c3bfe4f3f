#include "in_process/walking/map_keeper.hpp"

#include "os/clock.hpp"
#include "tracking/system.hpp"

namespace sonde::in_process {
namespace {

constexpr uint64_t kTablesReadAtStart = 4 * kMiB;
/// Scans that no thread waits for take at most 1/kScanShare of the time.
constexpr int64_t kScanShare = 200;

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
    std::vector<tracking::MappedFile> files = tracking::scan_mappings(own_pid());
    tracking::AddressSpace space = files.empty() && map_ ? map_->space : tracking::AddressSpace();
    for (const tracking::MappedFile& file : files) {
        if (!tracking::is_side_file(file.path)) space.map(file, modules_.identify(file));
    }
    std::unique_ptr<CodeMap> map = CodeMap::of(space, files, map_.get());
    next_unasked_scan_ = start + kScanShare * (monotonic_now() - start);
    return map;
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
        if (retired.map && retired.map->version == version) return &retired.map->space;
    }
    return nullptr;
}

}  // namespace sonde::in_process
