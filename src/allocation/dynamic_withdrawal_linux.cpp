#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "allocation/withdrawal.hpp"

namespace sonde::allocation {
namespace {

int names_an_operator(dl_phdr_info* library, size_t /*size*/, void* /*unused*/) {
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
        // NOLINTBEGIN(performance-no-int-to-ptr)
        const auto* entry =
            reinterpret_cast<const ElfW(Dyn)*>(library->dlpi_addr + segment.p_vaddr);
        if (segment.p_type != PT_DYNAMIC || entry == _DYNAMIC) continue;
        uintptr_t start = 0;
        size_t size = 0;
        for (; entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_STRTAB) start = entry->d_un.d_ptr;
            if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
        }
        // The loader relocates only sections that it can write to.
        if (start < library->dlpi_addr) start += library->dlpi_addr;
        std::string_view names(reinterpret_cast<const char*>(start), size);
        // NOLINTEND(performance-no-int-to-ptr)
        for (std::string_view stem : {"_Znw", "_Zna", "_Zdl", "_Zda"}) {
            if (names.find(stem) != std::string_view::npos) return 1;
        }
    }
    return 0;
}

}  // namespace

void withdraw_operators(std::span<void* const> operators) noexcept {
    if (::dl_iterate_phdr(names_an_operator, nullptr) != 0) return;
    std::array<ElfW(Sym)*, 32> symbols{};
    auto found = std::span(symbols).first(operators.size());
    for (size_t i = 0; i < found.size(); i++) {
        Dl_info unused;
        ::dladdr1(operators[i], &unused, reinterpret_cast<void**>(&found[i]), RTLD_DL_SYMENT);
    }
    auto [first, last] = std::ranges::minmax(found);
    if (first == nullptr) return;
    char* start =
        reinterpret_cast<char*>(first) - reinterpret_cast<uintptr_t>(first) % ::getpagesize();
    auto size = static_cast<size_t>(reinterpret_cast<char*>(last + 1) - start);
    // The library is linked so that these pages hold no code.
    if (::mprotect(start, size, PROT_READ | PROT_WRITE) != 0) return;
    // The loader passes over a symbol without a value.
    for (ElfW(Sym) * symbol : found) symbol->st_value = 0;
    ::mprotect(start, size, PROT_READ);
}

}  // namespace sonde::allocation
