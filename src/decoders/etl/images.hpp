#pragma once

#include "decoders/etl/log.hpp"
#include "tracking/address_space.hpp"
#include "tracking/modules.hpp"

namespace sonde::etl {

/// Gives each of a log's binaries one module, with the ids that any of its events had.
class Images {
public:
    /// Before `settle_changes`, which drops the events that repeat others.
    Images(const Log& log, journal::Cpu cpu);

    tracking::Mapping mapping_for(const Log::Change& load, tracking::Modules& modules);

private:
    /// A path, a size and a link time.
    using Key = std::tuple<Index, uint64_t, uint32_t>;
    std::string path_of(Index name) const;

    const Log& log_;
    journal::Cpu cpu_;
    HashMap<Key, Log::Identity> identities_;
    HashMap<std::tuple<Key, Index>, std::shared_ptr<tracking::Module>> modules_;
};

}  // namespace sonde::etl
