#pragma once

#include "import/perf_data/header.hpp"
#include "import/perf_data/perf_data.hpp"
#include "tracking/modules.hpp"

namespace sonde::perf_data {

/// Finds the files that a recording's processes had mapped.
class Binaries final : public tracking::Archive {
public:
    /// `written_at` is a time since 1970 by which the recording was over. A stream has none.
    Binaries(const Header& header, const Options& options, std::optional<Nanoseconds> written_at);

    /// The time of the record that is being replayed, on the records' clock.
    void set_time(Nanoseconds time) { time_ = time; }
    std::optional<object::Elf> find(const tracking::MappedFile& file,
                                    const std::string& path) override;
    journal::Cpu cpu() const override { return cpu_of(header_); }
    /// Why `find` gave nothing for a path.
    std::string reason_for(const std::string& path) const;
    /// Whether `file` has the mapping's inode, and that has not been given to another file since.
    static bool has_inode_of(const File& file, const tracking::MappedFile& mapped);
    /// As far as names and times can tell.
    bool is_from_this_boot() const;

private:
    Nanoseconds latest_time_of_mapping();
    Result<object::Elf> identify(const tracking::MappedFile& file, const std::string& path);
    Result<object::Elf> find_by_id(const tracking::MappedFile& file, const std::string& path,
                                   const Buffer& build_id);

    const Header& header_;
    const Options& options_;
    bool is_stream_;
    Nanoseconds written_at_;
    Nanoseconds time_ = 0;
    /// Time since 1970 minus that of the records' clock, in this boot. It is read on first use.
    std::optional<Nanoseconds> clock_offset_;
    bool has_read_clock_ = false;
    bool has_found_inode_ = false;
    HashMap<std::string, std::string> reasons_;
    /// So that no server is asked twice.
    HashMap<std::string, Error> failures_;
};

}  // namespace sonde::perf_data
