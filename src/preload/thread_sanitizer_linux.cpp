#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <span>

#include "agent/thread_creation.hpp"
#include "agent/writer.hpp"
#include "in_process/system_call.hpp"
#include "preload/thread_sanitizer.hpp"

// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void __tsan_init();

namespace sonde::preload {
namespace {

void* binary_of(const void* address) {
    Dl_info info{};
    ::dladdr(address, &info);
    return info.dli_fbase;
}

// NOLINTBEGIN(performance-no-int-to-ptr)
/// From this library's dynamic section, whose addresses the loader has relocated.
template <class Value>
Value dynamic_entry(long tag) {
    const ElfW(Dyn)* entry = _DYNAMIC;
    while (entry->d_tag != tag && entry->d_tag != DT_NULL) entry++;
    return (Value)entry->d_un.d_val;  // NOLINT(google-readability-casting): a size or a pointer.
}

/// Points each import that the loader has bound to `sanitizer` at libc's function of that name.
void rebind(std::span<const ElfW(Rela)> relocations, const void* sanitizer, void* libc) {
    auto base = reinterpret_cast<uintptr_t>(binary_of(_DYNAMIC));
    auto page = static_cast<uintptr_t>(::getpagesize());
    for (const ElfW(Rela) & relocation : relocations) {
        const ElfW(Sym)& symbol =
            dynamic_entry<const ElfW(Sym)*>(DT_SYMTAB)[ELF64_R_SYM(relocation.r_info)];
        if (symbol.st_shndx != SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
        uintptr_t place = base + relocation.r_offset;
        void*& bound = *reinterpret_cast<void**>(place);
        if (binary_of(bound) != sanitizer) continue;
        void* direct = ::dlsym(libc, dynamic_entry<const char*>(DT_STRTAB) + symbol.st_name);
        if (direct != nullptr && in_process::system_call(SYS_mprotect, place / page * page, page,
                                                         PROT_READ | PROT_WRITE) == 0)
            bound = direct;
    }
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

void bypass_thread_sanitizer() noexcept {
    void* libc = __tsan_init != nullptr ? ::dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD) : nullptr;
    if (libc == nullptr) return;
    for (auto [start, size] : {std::pair(DT_RELA, DT_RELASZ), std::pair(DT_JMPREL, DT_PLTRELSZ)}) {
        rebind({dynamic_entry<const ElfW(Rela)*>(start),
                dynamic_entry<size_t>(size) / sizeof(ElfW(Rela))},
               binary_of(reinterpret_cast<void*>(__tsan_init)), libc);
    }
    agent::create_thread =
        reinterpret_cast<decltype(agent::create_thread)>(::dlsym(libc, "pthread_create"));
    agent::join_thread =
        reinterpret_cast<decltype(agent::join_thread)>(::dlsym(libc, "pthread_join"));
    agent::Writer::prepare();
}

}  // namespace sonde::preload
