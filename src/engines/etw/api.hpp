#pragma once

#include "os/process/process_windows.hpp"

// They need windows.h first.
#include <evntrace.h>
#include <shellapi.h>

namespace sonde::engines::etw {

/// All that needs an administrator. The tests link a fake in its place.
struct Api {
    decltype(::StartTraceW)* start;
    decltype(::ControlTraceW)* control;
    decltype(::EnableTraceEx2)* enable;
    decltype(::TraceSetInformation)* set;
    decltype(::TraceQueryInformation)* query;
    bool (*is_elevated)();
    BOOL (*execute)(SHELLEXECUTEINFOW*);
};
/// What this Windows lacks is null.
const Api& api();

}  // namespace sonde::engines::etw
