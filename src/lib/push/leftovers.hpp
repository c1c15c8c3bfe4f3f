#pragma once

#include "export/spool.hpp"
#include "profile/profile.hpp"
#include "session/kept_series.hpp"

namespace sonde::push_library {

/// The journals that killed programs have left in the spool, each with its last period. Only
/// programs that push with the same labels share them.
class Leftovers {
public:
    Leftovers(const exporter::Spool& spool, const exporter::Labels& labels);

    /// Where the profiler is to keep its journals, as sonde_keep_journal takes it. It creates the
    /// folder.
    Result<std::string> prepare_pattern() const;
    /// Gives `take` the profile of each, and deletes the journal if that succeeds.
    void hand_out(const std::function<Result<>(const profile::Profile&)>& take) const;

private:
    std::string pattern() const;

    std::string folder_;
};

}  // namespace sonde::push_library
