#pragma once

#include <functional>

#include "profile/profile.hpp"

/// Arranging a recording as its trace::View bits ask.
namespace sonde::profile {

/// Leaves one of each run of equal frames at a stack's root, or just above the mark of a cut.
void fold_recursive_prefix(Profile& profile, const std::function<bool(Index frame)>& is_cut);

/// Applies the other views. It also fits waits into their threads' lives, and gives their last
/// frames a category.
void apply_views(Profile& profile, uint32_t views);

void drop_empty_processes(Profile& profile);

/// Its name, its command, or the name of the process with the most samples in one thread.
std::string title_of(const Profile& profile);
/// "NAME (ID)".
std::string title_of(const Process& process);
std::string title_of(const Thread& thread);

}  // namespace sonde::profile
