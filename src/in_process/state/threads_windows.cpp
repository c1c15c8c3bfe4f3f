#include "in_process/state/threads.hpp"
#include "os/windows.hpp"

namespace sonde::in_process {
namespace {

void NTAPI on_thread_event(void* /*module*/, DWORD reason, void* /*reserved*/) {
    if (ThreadSlot* slot = mine(current_slot); slot != nullptr && reason == DLL_THREAD_DETACH)
        release_slot(*slot);
}

}  // namespace

// The loader calls the TLS callbacks in these sections, in a DLL and in a program alike.
#if defined(_MSC_VER)
#pragma section(".CRT$XLS", read)
#pragma comment(linker, "/INCLUDE:sonde_thread_callback")
#define SONDE_LOADER_CALLS __declspec(allocate(".CRT$XLS"))
#else
#define SONDE_LOADER_CALLS __attribute__((section(".CRT$XLS"), used))
#endif
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" SONDE_LOADER_CALLS const PIMAGE_TLS_CALLBACK sonde_thread_callback = on_thread_event;

bool release_at_exit(ThreadSlot& /*slot*/) noexcept { return true; }

}  // namespace sonde::in_process
