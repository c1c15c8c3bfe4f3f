#include "engines/suspend/local_engine.hpp"
#include "lib/core/engines.hpp"

namespace sonde::lib {

Result<Choice> choose_engine(const Settings& settings, bool /*may_be_brief*/) {
    if (settings.engine != SONDE_ENGINE_AUTO && settings.engine != SONDE_ENGINE_SUSPEND)
        return fail("on this system the library has only the suspend engine");
    return Choice{SONDE_ENGINE_SUSPEND};
}

Nanoseconds interval_for(uint32_t /*engine*/, double rate) { return interval_of(rate); }

std::unique_ptr<engines::Engine> make_engine(const Choice& /*choice*/, const Settings& /*settings*/,
                                             tracking::Tracker& tracker,
                                             tracking::Tracker::Process& process) {
    return std::make_unique<engines::suspend::LocalSuspendEngine>(tracker, process);
}

void reset_engines_after_fork() noexcept {}

// The engine finds threads by itself, and runs nothing on them.
bool register_thread() noexcept { return true; }

}  // namespace sonde::lib
