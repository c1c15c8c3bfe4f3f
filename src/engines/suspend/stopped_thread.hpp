#pragma once

#include "debugger/debugger.hpp"
#include "sampling/stack_walker.hpp"

namespace sonde::engines::suspend {

inline sampling::StoppedThread stopped_at(debugger::ThreadId id,
                                          const debugger::Position& position) {
    return {id, position.registers, position.is_supported};
}

}  // namespace sonde::engines::suspend
