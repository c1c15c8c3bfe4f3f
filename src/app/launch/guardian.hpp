#pragma once

#include <functional>
#include <memory>

#include "os/files/file.hpp"

namespace sonde::launch {

/// An idle child of Sonde's that does one last thing if Sonde is killed. It has a session and a
/// name of its own, so that a kill of Sonde's process group, or of all that is named sonde, misses
/// it. Only on Linux.
class Guardian {
public:
    /// `on_parent_death` runs in the child, where `file` is the only open descriptor. Where the
    /// child may trace Sonde, whoever waits for Sonde hears of its death only after that. If no
    /// process can be started, nothing happens.
    Guardian(const File& file, const std::function<void()>& on_parent_death);

private:
    struct Child;

    std::shared_ptr<Child> child_;
};

}  // namespace sonde::launch
