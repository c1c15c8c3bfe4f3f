#include "lib/core/heap.hpp"
#include "lib/heap/start_windows.hpp"
#include "os/environment.hpp"
#include "os/windows.hpp"

bool sonde::lib::has_allocation_functions() noexcept { return true; }

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" BOOL WINAPI DllMain(HINSTANCE /*module*/, DWORD reason, void* with_program) {
    // No thread can start under the loader's lock. A call that is queued now runs just before the
    // program's entry point, if this DLL is linked to it or `sonde record` is loading it.
    if (reason == DLL_PROCESS_ATTACH &&
        (with_program != nullptr || !sonde::environment_variable("SONDE_RECORDING").empty())) {
        ::QueueUserAPC([](ULONG_PTR /*unused*/) { sonde::lib::start_once(); }, ::GetCurrentThread(),
                       0);
    }
    return TRUE;
}
