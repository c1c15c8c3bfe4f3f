#pragma once

#include "formats/etl/log.hpp"
#include "trace/address_space.hpp"
#include "trace/modules.hpp"

namespace sonde::formats::etl {

/// Gives each of a log's binaries one module, with the ids that any of its events had.
class Images {
public:
    /// Before `settle_changes`, which drops the events that repeat others.
    Images(const Log& log, object::Cpu cpu);

    trace::Mapping mapping_for(const Log::Change& load, trace::Modules& modules);

private:
    /// A path, a size and a link time.
    using Key = std::tuple<Index, uint64_t, uint32_t>;
    std::string path_of(Index name) const;

    const Log& log_;
    object::Cpu cpu_;
    HashMap<Key, Log::Identity> identities_;
    HashMap<std::tuple<Key, Index>, std::shared_ptr<trace::Module>> modules_;
};

}  // namespace sonde::formats::etl
