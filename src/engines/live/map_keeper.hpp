#pragma once

#include <functional>
#include <list>

#include "engines/live/exchange.hpp"
#include "engines/local/code_history.hpp"
#include "trace/modules.hpp"

namespace sonde::engines::live {

/// The worker's side of an Exchange: it keeps the map of the code up to date, and each earlier map
/// until no thread or queued sample can use it.
class MapKeeper final : public local::CodeHistory {
public:
    MapKeeper(Exchange& exchange, trace::Modules& modules)
        : exchange_(exchange), modules_(modules) {}
    MapKeeper(const MapKeeper&) = delete;
    MapKeeper& operator=(const MapKeeper&) = delete;
    ~MapKeeper() override;

    /// Publishes the first map, or one after `withdraw`.
    void begin() override;
    /// Returns once no thread is at work, or false if one seems to be stuck.
    bool withdraw() noexcept;
    void serve() override;
    void drain(const std::function<void()>& read_samples) override;
    const trace::AddressSpace* space_of(uint64_t version) override;

private:
    struct Retired {
        std::unique_ptr<CodeMap> map;
        std::optional<local::LeasePool::Mark> users;
        /// Where the ring ended once its users were done.
        std::optional<uint64_t> last_sample;
    };

    std::unique_ptr<CodeMap> scan();
    void publish(std::unique_ptr<CodeMap> map);

    Exchange& exchange_;
    trace::Modules& modules_;
    std::unique_ptr<CodeMap> map_;
    std::list<Retired> retired_;
    Nanoseconds next_unasked_scan_ = 0;
};

}  // namespace sonde::engines::live
