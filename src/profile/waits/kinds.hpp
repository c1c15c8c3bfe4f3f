#pragma once

#include "profile/profile.hpp"

namespace sonde::profile {

/// Tells from the names in a wait's stack what its engine could not see.
class WaitNames {
public:
    explicit WaitNames(const Profile& profile) : profile_(profile) {}

    /// `seen`, unless that is unknown or the names tell more.
    journal::WaitKind kind_of(journal::WaitKind seen, Index stack);
    /// Whether the thread has nothing to do, as opposed to being kept from its work.
    bool waits_for_work(const WaitDetail& wait, Index stack);
    /// The stack without the scheduler's own frames, which every wait ends in.
    Index without_scheduler(Index stack) const;

private:
    bool is_in_kernel(Index stack) const;
    std::string_view name_of(Index stack) const;
    journal::WaitKind kind_by_kernel_frames(Index stack) const;
    template <class IsWanted>
    Index find_near_leaf(Index stack, IsWanted is_wanted) const;
    /// The interpreted function that has called the wait, if any.
    std::string_view waiting_script(Index stack) const;
    bool waits_to_write(Index stack) const;
    bool waits_for_condition(Index stack) const;

    const Profile& profile_;
    /// By stack.
    HashMap<Index, journal::WaitKind> kinds_;
    HashMap<Index, bool> conditions_;
};

/// The value of the label `wait`.
std::string_view label_of(journal::WaitKind kind);

}  // namespace sonde::profile
