// Every C runtime allocates from one of Windows' heaps, so these stand in for ntdll.dll's functions
// in the imports of all other modules, and see each block once.
#include "heap/runtimes_windows.hpp"
#include "in_process/walking/imports_windows.hpp"
#include "lib/core/environment.hpp"
#include "lib/core/heap.hpp"
#include "lib/heap/start_windows.hpp"
#include "os/environment.hpp"
#include "os/process/process_windows.hpp"

namespace sonde::lib {
namespace {

using namespace windows;
using namespace heap;

struct Originals {
    decltype(::HeapAlloc)* allocate;
    decltype(::HeapReAlloc)* reallocate;
    BOOLEAN(NTAPI* free)(HANDLE, DWORD, void*);
    HANDLE(NTAPI* destroy)(HANDLE);
    decltype(::CreateProcessW)* create_wide;
    decltype(::CreateProcessA)* create_narrow;
};
constinit Originals originals{};
constinit std::array<in_process::Replacement, 6> replacements{};
constinit std::span<const in_process::Replacement> wanted;

void* WINAPI allocate(HANDLE heap, DWORD flags, SIZE_T size) {
    void* block = originals.allocate(heap, flags, size);
    count(Kind::kMalloc, block, size, SONDE_CALLER);
    return block;
}

void* WINAPI reallocate(HANDLE heap, DWORD flags, void* old, SIZE_T size) {
    bool was_sampled = may_be_sampled(Kind::kMalloc, old);
    uint64_t newest = registry.newest();
    void* block = originals.reallocate(heap, flags, old, size);
    if (block != nullptr && was_sampled) release(Kind::kMalloc, old, newest);
    count(Kind::kMalloc, block, size, SONDE_CALLER);
    return block;
}

BOOL WINAPI free_block(HANDLE heap, DWORD flags, void* block) {
    if (may_be_sampled(Kind::kMalloc, block)) release(Kind::kMalloc, block);
    return originals.free(heap, flags, block);
}

HANDLE WINAPI destroy(HANDLE heap) {
    if (live_blocks[raw(Kind::kMalloc)].size() != 0 && heap != ::GetProcessHeap()) {
        in_process::HostStateGuard host_state;
        for (PROCESS_HEAP_ENTRY entry{}; ::HeapWalk(heap, &entry) != 0;) {
            if ((entry.wFlags & PROCESS_HEAP_ENTRY_BUSY) != 0) release(Kind::kMalloc, entry.lpData);
        }
    }
    return originals.destroy(heap);
}

/// Has a child of a program that `sonde record` runs load this DLL too.
template <auto kOriginal, class Letter, class Startup>
BOOL WINAPI create_process(const Letter* program, Letter* line, SECURITY_ATTRIBUTES* of_process,
                           SECURITY_ATTRIBUTES* of_thread, BOOL inherits, DWORD flags,
                           void* variables, const Letter* folder, Startup* startup,
                           PROCESS_INFORMATION* made) {
    BOOL result =
        (originals.*kOriginal)(program, line, of_process, of_thread, inherits,
                               flags | CREATE_SUSPENDED, variables, folder, startup, made);
    if (result == 0) return result;
    in_process::HostStateGuard host_state;
    try {
        Ignoring own;
        std::ignore =
            load_into(made->hProcess, made->hThread, path_of(in_process::pin_own_module()));
    } catch (const std::exception&) {
        errno = ENOMEM;
    }
    if ((flags & CREATE_SUSPENDED) == 0) ::ResumeThread(made->hThread);
    return result;
}

void take_over(HMODULE module) {
    notice_runtime(module);
    in_process::replace_imports(module, wanted);
}

void CALLBACK on_load(ULONG reason, const in_process::LoaderReport* report, void* /*context*/) {
    if (reason != in_process::kLoaded) return;
    in_process::HostStateGuard host_state;
    Ignoring own;
    try {
        take_over(report->module);
    } catch (const std::exception&) {
        errno = ENOMEM;
    }
}

template <class Function, class Ours>
in_process::Replacement replace(const wchar_t* library, const char* name, Function*& original,
                                Ours* ours) {
    original = system_function<Function>(library, name);
    return {reinterpret_cast<const void*>(original), reinterpret_cast<const void*>(ours)};
}

bool install() {
    replacements = {replace(L"ntdll.dll", "RtlAllocateHeap", originals.allocate, allocate),
                    replace(L"ntdll.dll", "RtlReAllocateHeap", originals.reallocate, reallocate),
                    replace(L"ntdll.dll", "RtlFreeHeap", originals.free, free_block),
                    replace(L"ntdll.dll", "RtlDestroyHeap", originals.destroy, destroy),
                    // kernel32.dll's functions lead to these.
                    replace(L"kernelbase.dll", "CreateProcessW", originals.create_wide,
                            create_process<&Originals::create_wide, wchar_t, STARTUPINFOW>),
                    replace(L"kernelbase.dll", "CreateProcessA", originals.create_narrow,
                            create_process<&Originals::create_narrow, char, STARTUPINFOA>)};
    bool follows_children = !environment_variable("SONDE_RECORDING").empty() &&
                            in_process::pin_own_module() != ::GetModuleHandleW(nullptr);
    wanted = std::span(replacements).first(replacements.size() - (follows_children ? 0 : 2));
    // In this order, so that no module is missed.
    in_process::listen_to_loader(on_load);
    in_process::for_each_module(take_over);
    return true;
}

}  // namespace

void start_once() noexcept {
    // The handle is never closed.
    std::array<wchar_t, 40> name{};
    std::ignore =
        std::swprintf(name.data(), name.size(), L"sonde-started-%lu", ::GetCurrentProcessId());
    ::SetLastError(ERROR_SUCCESS);
    ::CreateEventW(nullptr, TRUE, FALSE, name.data());
    if (::GetLastError() != ERROR_ALREADY_EXISTS) start_from_environment();
}

const char* intercept_allocations() {
    static const bool kIsInstalled = install();
    std::ignore = kIsInstalled;
    return nullptr;
}

}  // namespace sonde::lib
