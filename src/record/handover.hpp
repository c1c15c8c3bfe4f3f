#pragma once

#include "engines/suspend/engine.hpp"

namespace sonde::record {

/// Has the suspend engine sample those of another engine's processes that turn out to run Ruby.
/// The other goes on telling the tracker of their threads, mappings and ends.
class Handover {
public:
    using Engine = engines::suspend::SuspendEngine;

    /// `on_handover` is called for each thread that the other engine has had until then.
    Handover(engines::suspend::Debugger& debugger, trace::Tracker& tracker, Engine::Options options,
             std::function<void(trace::Moment)> on_handover);

    /// Acts on what the tracker has been told since the last call.
    void update();
    Engine& engine() { return engine_; }

private:
    bool take(trace::Tracker::Process& process);
    void give_back(uint32_t pid);

    trace::Tracker& tracker_;
    Engine engine_;
    std::function<void(trace::Moment)> on_handover_;
    uint64_t change_count_ = 0;
    /// By pid, the version of the mappings in which no Ruby that can be stopped was found.
    HashMap<uint32_t, uint64_t> searched_;
    bool has_begun_ = false;
    bool has_warned_ = false;
};

}  // namespace sonde::record
