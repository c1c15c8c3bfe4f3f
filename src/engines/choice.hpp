#pragma once

#include "engines/engine.hpp"

/// The choice of engine, for the command and the library. They differ only in their tables.
namespace sonde::engines {

/// The kinds that cover the request's scope and measure, in the order in which to try them: the
/// least intrusive first, then the one that has more of the wanted features. A request that names
/// an engine gets no other, and a harmful engine is a candidate only if it is named.
std::vector<const EngineKind*> candidates(std::span<const EngineKind> kinds,
                                          const Request& request);

struct Rejection {
    const EngineKind* kind = nullptr;
    Refusal refusal;
};

struct Choice {
    /// Both are null if no candidate opened.
    const EngineKind* kind = nullptr;
    std::unique_ptr<Engine> engine;
    /// The candidates that were tried before the chosen one, in order.
    std::vector<Rejection> rejected;
};

/// Opens the first candidate that works. Those in `rejected` are not tried again.
Choice choose_engine(std::span<const EngineKind> kinds, const Request& request, Feedback& feedback,
                     std::vector<Rejection> rejected = {});

}  // namespace sonde::engines
