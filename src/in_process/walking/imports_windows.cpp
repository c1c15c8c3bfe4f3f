#include "in_process/walking/imports_windows.hpp"

#include <algorithm>
#include <mutex>

#include "in_process/state/process.hpp"

// It needs windows.h first.
#include <psapi.h>

namespace sonde::in_process {
namespace {

using namespace windows;

/// Without this lock, two threads could restore each other's page protection.
constinit Mutex patching;

void store(const void*& slot, const void* value) noexcept {
    std::scoped_lock lock(patching);
    MEMORY_BASIC_INFORMATION page{};
    ::VirtualQuery(static_cast<void*>(&slot), &page, sizeof page);
    // Other threads may be running code in the same page.
    bool has_code = page.Protect >= PAGE_EXECUTE && page.Protect <= PAGE_EXECUTE_WRITECOPY;
    DWORD before = 0;
    if (::VirtualProtect(static_cast<void*>(&slot), sizeof slot,
                         has_code ? PAGE_EXECUTE_READWRITE : PAGE_READWRITE, &before) == 0)
        return;
    std::atomic_ref(slot).store(value);
    ::VirtualProtect(static_cast<void*>(&slot), sizeof slot, before, &before);
}

/// Calls `visit` with the slot of each import, and with the import's name or null.
template <class Visit>
void for_each_import(HMODULE module, Visit visit) noexcept {
    const IMAGE_OPTIONAL_HEADER& header = headers_of(module).OptionalHeader;
    if (header.Magic != IMAGE_NT_OPTIONAL_HDR64_MAGIC ||
        header.NumberOfRvaAndSizes <= IMAGE_DIRECTORY_ENTRY_IMPORT)
        return;
    DWORD table = header.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
    auto at = [&](uint64_t offset) { return pointer_to(address_of(module) + offset); };
    for (auto* library = static_cast<IMAGE_IMPORT_DESCRIPTOR*>(at(table));
         table != 0 && library->Name != 0 && library->FirstThunk != 0; library++) {
        auto* slots = static_cast<const void**>(at(library->FirstThunk));
        auto* names = static_cast<uint64_t*>(at(library->OriginalFirstThunk));
        for (size_t i = 0; slots[i] != nullptr; i++) {
            bool has_name = library->OriginalFirstThunk != 0 && !IMAGE_SNAP_BY_ORDINAL64(names[i]);
            visit(slots[i],
                  has_name ? static_cast<const char*>(at(names[i] + sizeof(WORD))) : nullptr);
        }
    }
}

HMODULE hold_module_at(const void* address, DWORD flags) {
    HMODULE module = nullptr;
    ::GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | flags,
                         static_cast<const wchar_t*>(address), &module);
    return module;
}

}  // namespace

HMODULE pin_own_module() { return hold_module_at(&patching, GET_MODULE_HANDLE_EX_FLAG_PIN); }

void listen_to_loader(void(CALLBACK* listener)(ULONG, const LoaderReport*, void*)) {
    pin_own_module();
    auto* add = system_function<LONG NTAPI(ULONG, decltype(listener), void*, void**)>(
        L"ntdll.dll", "LdrRegisterDllNotification");
    if (void* cookie = nullptr; add != nullptr) add(0, listener, nullptr, &cookie);
}

void for_each_module(void (*visit)(HMODULE)) {
    std::vector<HMODULE> modules(256);
    // EnumProcessModules can fail while another thread changes the list.
    constexpr int kMostTries = 100;
    for (int tries = 0; tries < kMostTries; tries++) {
        DWORD bytes = 0;
        auto capacity = static_cast<DWORD>(std::span(modules).size_bytes());
        if (::EnumProcessModules(::GetCurrentProcess(), modules.data(), capacity, &bytes) == 0)
            continue;
        modules.resize(bytes / sizeof(void*));
        if (bytes <= capacity) break;
    }
    for (HMODULE listed : modules) {
        HMODULE module = listed != nullptr ? hold_module_at(listed, 0) : nullptr;
        if (module == nullptr) continue;
        visit(module);
        ::FreeLibrary(module);
    }
}

void* import_named(HMODULE module, std::string_view name) noexcept {
    const void* found = nullptr;
    for_each_import(module, [&](const void* slot, const char* imported) {
        if (imported != nullptr && imported == name) found = slot;
    });
    return const_cast<void*>(found);
}

void replace_imports(HMODULE module, std::span<const Replacement> replacements) noexcept {
    for_each_import(module, [&](const void*& slot, const char* /*name*/) {
        auto found = std::ranges::find(replacements, slot, &Replacement::original);
        if (found != replacements.end()) store(slot, found->ours);
    });
}

}  // namespace sonde::in_process
