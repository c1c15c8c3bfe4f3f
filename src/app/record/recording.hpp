#pragma once

#include <functional>

#include "app/record/options.hpp"
#include "app/record/output/finish.hpp"
#include "app/record/supervisor.hpp"

namespace sonde::record {

/// Records, and saves the profile. `done` is called once, with the profile or the reason why there
/// is none; a command may still be running then. With rotation it is called only if the
/// recording cannot begin. Returns the status to exit with. Call it once in a
/// process: it takes over signals.
int record(const Options& options, Feedback& feedback,
           const std::function<void(Result<Saved>)>& done);

/// As `record`, but the events go to `journal`, no file is written, and failures go to `feedback`.
/// Once sampling has ended, `conclude` must call the subject's, and return its status.
int record_into(Journaling& journal, const Options& options, Feedback& feedback,
                const std::function<int(Subject&, launch::Signals&)>& conclude);

}  // namespace sonde::record
