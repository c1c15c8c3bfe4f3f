#pragma once

#include <functional>

#include "record/finish.hpp"

namespace sonde::record {

enum class Engine : uint8_t { kPerf, kSignal };

struct Options {
    Engine engine = Engine::kPerf;
    /// VAR=value words, the program, and its arguments.
    std::vector<std::string> command;
    /// Its ending must be a format's or a journal's.
    std::string output = "profile.json.gz";
    double rate = 1000;
    /// 0 for no limit.
    Nanoseconds duration = 0;
    /// 0 to fit the rings.
    uint32_t stack_copy = 0;
    std::vector<std::string> symbol_folders;
};

/// Runs a command under the profiler and saves the profile. `done` is called once, with the profile
/// or the reason why there is none; the command may still be running then. Returns the status to
/// exit with. Call it once in a process: it takes over signals.
int record_command(const Options& options, Feedback& feedback,
                   const std::function<void(const Result<Saved>&)>& done);

}  // namespace sonde::record
