#pragma once

#include <deque>

#include "agent/journal.hpp"
#include "agent/settings.hpp"

namespace sonde::agent {

/// Replaces %p, %t, %n and %%. Any other use of "%" is an error.
Result<std::string> expand_pattern(std::string_view pattern, uint64_t sequence,
                                   Nanoseconds wall_time = 0);

/// The files of one process: their names, and the room that they take.
class Shelf {
public:
    explicit Shelf(const Settings& settings) : settings_(settings) {}

    /// A journal for the next period, whose name and whose output's name were free. Without an
    /// output it is in memory.
    Result<std::shared_ptr<Journal>> open_journal();

    /// Takes note of a finished file. In a series, it deletes the oldest others beyond the
    /// limits. One thread may call this while another opens a journal.
    void keep(const std::string& path);

private:
    const Settings& settings_;
    uint64_t sequence_ = 0;
    std::deque<std::pair<std::string, uint64_t>> kept_;
    uint64_t kept_bytes_ = 0;
};

}  // namespace sonde::agent
