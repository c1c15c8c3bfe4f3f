#pragma once

#include "agent/journal.hpp"
#include "agent/settings.hpp"
#include "base/series.hpp"

namespace sonde::agent {

/// The files of one process: their names, and the room that they take.
class Shelf {
public:
    explicit Shelf(const Settings& settings) : settings_(settings), kept_(settings.room) {}

    /// A journal for the next period, whose name and whose output's name were free. Without an
    /// output it is in memory.
    Result<std::shared_ptr<Journal>> open_journal();

    /// Takes note of a finished file. In a series, it deletes the oldest others beyond the
    /// limits. One thread may call this while another opens a journal.
    void keep(const std::string& path);

private:
    const Settings& settings_;
    uint64_t sequence_ = 0;
    KeptFiles kept_;
};

}  // namespace sonde::agent
