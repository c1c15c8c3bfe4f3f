#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "lib/heap/withdrawal.hpp"

namespace sonde::allocation {
namespace {

bool names_an_operator(const link_map& library) noexcept {
    uintptr_t start = 0;
    size_t size = 0;
    for (const ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB) start = entry->d_un.d_ptr;
        if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
    }
    // The loader relocates only sections that it can write to.
    if (start < library.l_addr) start += library.l_addr;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    std::string_view names(reinterpret_cast<const char*>(start), size);
    return std::ranges::any_of(std::array{"_Znw", "_Zna", "_Zdl", "_Zda"}, [&](const char* stem) {
        return names.find(stem) != std::string_view::npos;
    });
}

/// Hides one dynamic symbol of each operator. False if none was left, or they cannot be changed.
bool withdraw_one_symbol_of_each(std::span<void* const> operators) noexcept {
    std::array<ElfW(Sym)*, 32> symbols{};
    size_t count = 0;
    for (void* function : operators) {
        Dl_info unused;
        ::dladdr1(function, &unused, reinterpret_cast<void**>(&symbols[count]), RTLD_DL_SYMENT);
        if (symbols[count] != nullptr) count++;
    }
    if (count == 0) return false;
    auto found = std::span(symbols).first(count);
    auto [first, last] = std::ranges::minmax(found);
    char* start =
        reinterpret_cast<char*>(first) - reinterpret_cast<uintptr_t>(first) % ::getpagesize();
    auto size = static_cast<size_t>(reinterpret_cast<char*>(last + 1) - start);
    // The library is linked so that these pages hold no code.
    if (::mprotect(start, size, PROT_READ | PROT_WRITE) != 0) return false;
    // The loader passes over a symbol without a value.
    for (ElfW(Sym) * symbol : found) symbol->st_value = 0;
    ::mprotect(start, size, PROT_READ);
    return true;
}

}  // namespace

bool are_operators_named() noexcept {
    for (const link_map* library = _r_debug.r_map; library != nullptr; library = library->l_next) {
        if (library->l_ld != nullptr && library->l_ld != _DYNAMIC && names_an_operator(*library))
            return true;
    }
    return false;
}

void withdraw_operators(std::span<void* const> operators) noexcept {
    // An operator has one symbol for each of its versions.
    while (withdraw_one_symbol_of_each(operators)) {
    }
}

}  // namespace sonde::allocation
