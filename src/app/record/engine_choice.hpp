#pragma once

#include "app/record/options.hpp"
#include "engines/choice.hpp"

/// Turns the command's options into a request for an engine, and the outcome into sentences.
namespace sonde::record {

/// The result refers to `options`, and has no launcher yet.
engines::Request request_for(const Options& options);

/// Opens the engine that was named, or the best that works, and says why if that is not the first
/// choice. The result has an engine.
Result<engines::Choice> choose_engine(const Options& options, engines::Launcher& launcher,
                                      Feedback& feedback);

/// The names of this system's engines that can record `measure`, each once.
std::vector<std::string_view> engines_for(engines::Measure measure);
/// Whether the engine of that name can show the runtime's frames by itself.
bool can_read_runtime(std::string_view engine, const runtimes::RuntimeKind& runtime);

/// For `check_options` on systems that lack these options. `refuse_linux_options` also turns
/// runtime frames off.
Result<> refuse_linux_options(Options& options);
Result<> refuse_windows_options(const Options& options);

}  // namespace sonde::record
