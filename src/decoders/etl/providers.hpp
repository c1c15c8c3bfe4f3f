#pragma once

#include <map>

#include "decoders/etl/records.hpp"

namespace sonde::etl {

/// Puts the events of user-mode providers into words. A TraceLogging event describes itself. One of
/// a manifest is described only in a merged log, and otherwise goes by its numbers.
class Providers {
public:
    struct Words {
        std::string name;
        std::string text;
    };
    static constexpr size_t kLongestText = 1024;

    /// `info` is a TRACE_EVENT_INFO, which comes before the events that it describes.
    void learn(Bytes info);
    Words describe(const Record& record) const;

    struct Field {
        std::string name;
        /// A TDH_IN_TYPE, or 0 for one that ends the reading, such as an array.
        uint16_t type = 0;
    };
    struct Schema {
        std::string name;
        std::vector<Field> fields;
    };

private:
    /// By provider, id and version.
    std::map<std::tuple<Guid, uint16_t, uint8_t>, Schema> schemas_;
};

}  // namespace sonde::etl
