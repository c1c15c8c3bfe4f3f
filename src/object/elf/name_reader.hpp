#pragma once

#include "base/byte_reader.hpp"
#include "object/source.hpp"

namespace sonde::object {

/// Reads symbols' names from a string table, in time that is linear in the table's size. In a
/// hostile table millions of symbols can share one huge name.
class NameReader {
public:
    explicit NameReader(Bytes table) : table_(table), left_(kMostSharing * table.size() + kMiB) {}

    /// Empty once the long names so far add up to several times the table.
    std::string_view at(uint64_t offset) {
        if (left_ < kMaxNameSize || offset >= table_.size()) return {};
        std::string_view name = name_at(table_, offset, kMaxNameSize);
        bool is_endless = name.empty() && table_[offset] != 0;
        size_t searched = is_endless ? kMaxNameSize : name.size();
        if (searched > kShortName) left_ -= searched;
        return name;
    }

private:
    static constexpr uint64_t kMostSharing = 8;
    /// Many local functions do share a short name.
    static constexpr size_t kShortName = 256;

    Bytes table_;
    uint64_t left_;
};

}  // namespace sonde::object
