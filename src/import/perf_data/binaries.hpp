#pragma once

#include "import/perf_data/header.hpp"
#include "import/perf_data/perf_data.hpp"
#include "tracking/modules.hpp"

namespace sonde::perf_data {

/// Finds the files that a recording's processes had mapped.
class Binaries final : public tracking::Archive {
public:
    /// `written_at` is a time since 1970 by which the recording was over.
    Binaries(const Header& header, const Options& options, Nanoseconds written_at)
        : header_(header), options_(options), written_at_(written_at) {}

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
    Result<object::Elf> identify(const tracking::MappedFile& file, const std::string& path);
    Result<object::Elf> find_by_id(const tracking::MappedFile& file, const std::string& path,
                                   const Buffer& build_id);

    const Header& header_;
    const Options& options_;
    Nanoseconds written_at_;
    bool has_found_inode_ = false;
    HashMap<std::string, std::string> reasons_;
    /// So that no server is asked twice.
    HashMap<std::string, Error> failures_;
};

}  // namespace sonde::perf_data
