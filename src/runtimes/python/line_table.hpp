#pragma once

#include <vector>

#include "base/units.hpp"

namespace sonde::runtimes::python {

/// The source line of each instruction of one code object.
class LineTable {
public:
    LineTable() = default;
    /// `encoded` is co_lnotab in Python 3.9, and co_linetable from 3.10 on. Each has a format of
    /// its own up to 3.11.
    LineTable(uint32_t minor, Bytes encoded, int32_t first_line);

    /// `offset` counts bytes from the first instruction. One before that has the first line. The
    /// result is 0 for an instruction that has no line.
    uint32_t line_at(int64_t offset) const;
    /// Of the first instruction that has a column, counted from 1. It is 0 before 3.11.
    uint32_t first_column() const { return first_column_; }
    size_t memory_size() const { return runs_.size() * sizeof(Run); }

private:
    /// It reaches up to the next run's offset.
    struct Run {
        int64_t offset = 0;
        uint32_t line = 0;
    };

    void add(int64_t offset, int64_t line);
    void read_increments(Bytes encoded, int64_t line);
    void read_ranges(Bytes encoded, int64_t line);
    void read_locations(Bytes encoded, int64_t line);

    std::vector<Run> runs_;
    uint32_t first_column_ = 0;
};

}  // namespace sonde::runtimes::python
