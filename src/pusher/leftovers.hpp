#pragma once

#include "base/kept_series.hpp"
#include "profile/profile.hpp"
#include "push/spool.hpp"

namespace sonde::pusher {

/// The journals that killed programs have left in the spool, each with its last period. Only
/// programs that push with the same labels share them.
class Leftovers {
public:
    Leftovers(const push::Spool& spool, const push::Labels& labels);

    /// Where the profiler is to keep its journals, as sonde_keep_journal takes it. It creates the
    /// folder.
    Result<std::string> prepare_pattern() const;
    /// Gives `take` the profile of each, and deletes the journal if that succeeds.
    void hand_out(const std::function<Result<>(const profile::Profile&)>& take) const;

private:
    std::string pattern() const;

    std::string folder_;
};

}  // namespace sonde::pusher
