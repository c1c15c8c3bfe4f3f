#pragma once

#include "os/files/file.hpp"

namespace sonde::exporter {

/// A part's name is TIME-CHECKSUM-PIECE and an ending. Returns its start, up to the last dash,
/// which all parts that replace it share.
std::string_view stem_of(std::string_view name);

/// Records that a server has accepted a part, for a process that waits for that while another may
/// do the sending. A part that is merely gone from the spool may have been dropped or deleted.
///
/// Each awaited part has a file that lists those of its pieces that are still to be accepted.
class Awaited {
public:
    explicit Awaited(std::string folder) : folder_(std::move(folder)) {}

    /// Call it before a sender can see the part.
    Result<> add(const std::string& name) const;
    /// `pieces` take the place of `name`. There are none once a server has accepted it. It does
    /// nothing if nobody waits for that part.
    Result<> replace(const std::string& name, std::span<const std::string> pieces) const;
    bool was_accepted(const std::string& name) const;
    void forget(const std::string& name) const { remove_file(path_for(name)); }

    const std::string& folder() const { return folder_; }

private:
    std::string path_for(std::string_view name) const { return join_path(folder_, stem_of(name)); }

    std::string folder_;
};

}  // namespace sonde::exporter
