#pragma once

#include <functional>
#include <list>

#include "in_process/walking/code_history.hpp"
#include "in_process/walking/exchange.hpp"
#include "tracking/modules.hpp"

namespace sonde::in_process {

/// The worker's side of an Exchange: it keeps the map of the code up to date, and each earlier map
/// until no thread or queued sample can use it.
class MapKeeper final : public CodeHistory {
public:
    MapKeeper(Exchange& exchange, tracking::Modules& modules)
        : exchange_(exchange), modules_(modules) {}
    MapKeeper(const MapKeeper&) = delete;
    MapKeeper& operator=(const MapKeeper&) = delete;
    ~MapKeeper() override;

    /// Publishes the first map, or one after `withdraw`.
    void begin() override;
    /// Unpublishes the map, and waits until no thread holds a lease. False if a thread seems to be
    /// stuck.
    bool withdraw() noexcept;
    void serve() override;
    void drain(const std::function<void()>& read_samples) override;
    const tracking::AddressSpace* present_space() override { return map_ ? &map_->space : nullptr; }
    const tracking::AddressSpace* space_of(uint64_t version) override;

private:
    struct Retired {
        std::unique_ptr<CodeMap> map;
        std::optional<LeasePool::Mark> users;
        /// The ring's end after the last of `users` returned its lease. No later sample refers to
        /// the map.
        std::optional<uint64_t> last_sample;
        /// Set if code was moved over some of the map's: the part that its samples can still trust.
        std::optional<tracking::AddressSpace> unchanged;
    };

    std::unique_ptr<CodeMap> scan();
    std::unique_ptr<CodeMap> map_of(std::span<const tracking::MappedFile> files);
    void look_for_moved_code();
    void publish(std::unique_ptr<CodeMap> map);

    Exchange& exchange_;
    tracking::Modules& modules_;
    std::unique_ptr<CodeMap> map_;
    std::list<Retired> retired_;
    Nanoseconds next_unasked_scan_ = 0;
    Nanoseconds next_look_ = 0;
};

}  // namespace sonde::in_process
