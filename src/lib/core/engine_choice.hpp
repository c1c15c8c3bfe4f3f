#pragma once

#include "engines/choice.hpp"
#include "lib/core/settings.hpp"

/// Turns the library's settings into a request for an engine, and the outcome into sentences.
namespace sonde::lib {

/// `pid` is the process's own. `may_be_brief` is for a forked child that has just begun.
engines::Request request_for(const Settings& settings, uint32_t pid, bool may_be_brief);

/// Opens the engine that the settings name, or the best that works. The result has an engine.
Result<engines::Choice> choose_engine(const Settings& settings, const engines::Request& request);

/// Why the first choice was rejected, as a literal; "" if it was not.
const char* reason_for(const engines::Choice& choice);
/// The kind's SONDE_ENGINE_ value.
uint32_t number_of(const engines::EngineKind& kind);

}  // namespace sonde::lib
