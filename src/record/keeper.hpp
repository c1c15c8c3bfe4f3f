#pragma once

#include <memory>

#include "base/file.hpp"

namespace sonde::record {

/// A command may list its working folder, archive it, or need it empty. So a journal that belongs
/// there has no name while the command runs. Its keeper is an idle child of Sonde's that gives it
/// one if Sonde is killed. Destroying the keeper leaves the journal as it is.
class Keeper {
public:
    /// Replaces `journal`, which is new and empty, by a nameless file on the same disk. Does
    /// nothing and returns null if it is not in the working folder, or the system has no such
    /// files.
    static std::unique_ptr<Keeper> hide(File& journal, std::string_view stem);
    virtual ~Keeper() = default;

    /// Gives the journal the first free name of those that `create_numbered` tries, and returns it.
    virtual Result<File> reveal() = 0;
};

}  // namespace sonde::record
