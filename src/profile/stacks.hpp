#pragma once

#include <functional>

#include "profile/profile.hpp"

/// Changing a profile's table of stacks.
namespace sonde::profile {

/// Has every sample that had stack N use `moved_to[N]`.
void move_samples(Profile& profile, std::span<const Index> moved_to);

/// Builds the table anew, in order. `choose` gets the rows made so far and a stack whose parent is
/// one of those, and gives the frame to put there, or kNone to leave it out.
void rewrite_stacks(Profile& profile,
                    const std::function<Index(const Interned<Stack>& made, Stack stack)>& choose);

/// A frame that is no code.
Index add_label_frame(Profile& profile, std::string_view name);
/// A frame for the root of a stack that is cut.
Index add_cut_frame(Profile& profile, const Cut& cut);
/// For a reader: marks the functions that stand for the cuts which its file lists.
void mark_cuts(Profile& profile, std::span<const Cut> cuts);

/// Makes copies of stacks that have one more frame below their root.
class Rerooter {
public:
    explicit Rerooter(Profile& profile) : profile_(profile) {}
    /// `stack` may be kNone.
    Index under(Index root_frame, Index stack);

private:
    Profile& profile_;
    HashMap<std::pair<Index, Index>, Index> copies_;
};

}  // namespace sonde::profile
