#pragma once

#include "app/record/options.hpp"
#include "base/feedback.hpp"

/// `sonde top`: a recording that is shown in the terminal while it runs.
///
///     recorder --periods--> naming child --tray--> view's process --> terminal
///
/// The recorder is the one of `sonde record`. Each second it ends a period, whose journal is in
/// memory, and a child adds the symbols. The view has a process of its own, so that neither a slow
/// terminal nor a key delays sampling, and the terminal is restored even if the recorder is killed.
namespace sonde::top {

/// `window` is how far back the recent figures reach. Returns the status to exit with, or why there
/// can be no view. Call it once in a process: it takes over signals.
Result<int> run(record::Options options, Nanoseconds window, Feedback& feedback);

}  // namespace sonde::top
