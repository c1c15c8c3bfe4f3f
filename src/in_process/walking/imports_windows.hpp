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

/// Registers `listener` permanently. It runs under the loader's lock: on a load before any of the
/// DLL's code runs, and on an unload after the last has run.
void listen_to_loader(void(CALLBACK* listener)(ULONG reason, const LoaderReport*, void*));
/// Keeps each module loaded during its call to `visit`.
void for_each_module(void (*visit)(HMODULE));
/// The DLL or the program that holds this library, which is never unloaded from now on.
HMODULE pin_own_module();

/// The function that the import points to now; null if the module has no such import.
void* import_named(HMODULE module, std::string_view name) noexcept;

struct Replacement {
    const void* original;
    const void* ours;
};
/// Matches imports by address, so the name and the DLL that a function was imported by do not
/// matter.
void replace_imports(HMODULE module, std::span<const Replacement> replacements) noexcept;

}  // namespace sonde::in_process
