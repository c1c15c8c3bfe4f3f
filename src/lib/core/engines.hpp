#pragma once

#include "engines/engine.hpp"
#include "lib/core/settings.hpp"

/// The engines that the library has on this system.
namespace sonde::lib {

struct Choice {
    uint32_t engine = SONDE_ENGINE_SIGNAL;
    bool samples_kernel = true;
    /// Why it is not perf, as a literal.
    const char* reason = "";
    /// It holds only until the process has shown that it stays.
    bool is_provisional = false;
    /// No engine can run any more, as after chroot. The samples so far are still to be handed out.
    bool is_none = false;
};
constexpr const char* kOverBudget = "perf would exceed its budget";

/// Fails if the engine that the settings name is sure to.
Result<Choice> choose_engine(const Settings& settings, bool may_be_brief);
/// The nearest that it can do.
Nanoseconds interval_for(uint32_t engine, double rate);
std::unique_ptr<engines::Engine> make_engine(const Choice& choice, const Settings& settings,
                                             tracking::Tracker& tracker,
                                             tracking::Tracker::Process& process);

/// For the one thread of a new process.
void reset_engines_after_fork() noexcept;
/// As sonde_register_thread. False if there is no memory.
bool register_thread() noexcept;

}  // namespace sonde::lib
