#pragma once

#include "os/windows.hpp"

/// This process's modules, and the functions that they import.
namespace sonde::in_process {

/// The start of LDR_DLL_NOTIFICATION_DATA, which the SDK lacks.
struct LoaderReport {
    struct Text {
        USHORT bytes;
        USHORT capacity;
        const wchar_t* units;
    };
    ULONG flags;
    const Text* path;
    const Text* name;
    HMODULE module;
};
constexpr ULONG kLoaded = 1;

/// For good. `listener` runs under the loader's lock: before a DLL's code does, and after it last
/// has.
void listen_to_loader(void(CALLBACK* listener)(ULONG reason, const LoaderReport*, void*));
/// Keeps each loaded while `visit` has it.
void for_each_module(void (*visit)(HMODULE));
/// The DLL or the program that holds this library, which is never unloaded from now on.
HMODULE pin_own_module();

/// What calls of that import lead to now; null if there is none.
void* import_named(HMODULE module, std::string_view name) noexcept;

struct Replacement {
    const void* original;
    const void* ours;
};
/// Goes by addresses, so it does not matter under which name or from which DLL one was imported.
void replace_imports(HMODULE module, std::span<const Replacement> replacements) noexcept;

}  // namespace sonde::in_process
