#include "engines/etw/api.hpp"

// It needs windows.h first.
#include <objbase.h>

namespace sonde::engines::etw {
namespace {

/// Only the recorder comes here, so the helper never loads the shell.
BOOL execute(SHELLEXECUTEINFOW* request) {
    if (auto* prepare = SONDE_SYSTEM_FUNCTION(L"ole32.dll", CoInitializeEx))
        prepare(nullptr, COINIT_APARTMENTTHREADED | COINIT_DISABLE_OLE1DDE);
    auto* run = SONDE_SYSTEM_FUNCTION(L"shell32.dll", ShellExecuteExW);
    return run != nullptr ? run(request) : FALSE;
}

}  // namespace

const Api& api() {
    static const Api kApi{SONDE_SYSTEM_FUNCTION(L"advapi32.dll", StartTraceW),
                          SONDE_SYSTEM_FUNCTION(L"advapi32.dll", ControlTraceW),
                          SONDE_SYSTEM_FUNCTION(L"advapi32.dll", EnableTraceEx2),
                          SONDE_SYSTEM_FUNCTION(L"advapi32.dll", TraceSetInformation),
                          SONDE_SYSTEM_FUNCTION(L"advapi32.dll", TraceQueryInformation),
                          windows::is_elevated,
                          execute};
    return kApi;
}

}  // namespace sonde::engines::etw
