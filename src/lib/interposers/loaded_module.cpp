#include "lib/interposers/loaded_module.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "in_process/signals/system_call.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr)
namespace sonde::interposers {
namespace {

uintptr_t page_of(uintptr_t address) noexcept {
    return address - address % static_cast<uintptr_t>(::getpagesize());
}

/// 0 if there is none.
uintptr_t dynamic_entry(const ElfW(Dyn) * entry, long tag) noexcept {
    while (entry->d_tag != tag && entry->d_tag != DT_NULL) entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

}  // namespace

LoadedModule::LoadedModule(const dl_phdr_info& info) noexcept
    : bias_(info.dlpi_addr), path_(info.dlpi_name), segments_(info.dlpi_phdr, info.dlpi_phnum) {
    auto dynamic = std::ranges::find(segments_, PT_DYNAMIC, &ElfW(Phdr)::p_type);
    if (dynamic == segments_.end()) return;
    const auto* entries = reinterpret_cast<const ElfW(Dyn)*>(bias_ + dynamic->p_vaddr);
    auto address = [&](long tag) {
        uintptr_t value = dynamic_entry(entries, tag);
        // The loader adds the bias only in a dynamic section that it can write to.
        return reinterpret_cast<void*>(value != 0 && value < bias_ ? bias_ + value : value);
    };
    auto table = [&](long start, long size) {
        return std::span(static_cast<const ElfW(Rela)*>(address(start)),
                         dynamic_entry(entries, size) / sizeof(ElfW(Rela)));
    };
    symbols_ = static_cast<ElfW(Sym)*>(address(DT_SYMTAB));
    names_ = static_cast<const char*>(address(DT_STRTAB));
    hash_table_ = static_cast<const uint32_t*>(address(DT_GNU_HASH));
    versions_ = static_cast<const ElfW(Versym)*>(address(DT_VERSYM));
    // Skip the relative relocations, which come first, are the majority, and name no symbol.
    relocations_ = table(DT_RELA, DT_RELASZ).subspan(dynamic_entry(entries, DT_RELACOUNT));
    plt_relocations_ = table(DT_JMPREL, DT_PLTRELSZ);
}

bool LoadedModule::contains(const void* address) const noexcept {
    return segment_at(reinterpret_cast<uintptr_t>(address)) != nullptr;
}

/// Visits the index of each version of the function.
template <class Visit>
void LoadedModule::for_each_export(const char* name, Visit visit) const noexcept {
    if (hash_table_ == nullptr) return;
    uint32_t hash = 5381;
    for (char letter : std::string_view(name)) hash = hash * 33 + static_cast<uint8_t>(letter);
    // Four words of header, a Bloom filter, the buckets, and a word for each hashed symbol.
    uint32_t bucket_count = hash_table_[0];
    uint32_t first_hashed = hash_table_[1];
    const uint32_t* buckets = hash_table_ + 4 + hash_table_[2] * sizeof(uintptr_t) / sizeof hash;
    const uint32_t* chains = buckets + bucket_count;
    for (uint32_t index = bucket_count != 0 ? buckets[hash % bucket_count] : 0; index != 0;) {
        const ElfW(Sym)& symbol = symbols_[index];
        if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
            std::string_view(names_ + symbol.st_name) == name)
            visit(index);
        bool ends_chain = (chains[index - first_hashed] & 1) != 0;
        index = ends_chain ? 0 : index + 1;
    }
}

void* LoadedModule::find_export(const char* name) const noexcept {
    constexpr ElfW(Versym) kNotDefault = 0x8000;
    uintptr_t found = 0;
    for_each_export(name, [&](uint32_t index) {
        if (versions_ == nullptr || (versions_[index] & kNotDefault) == 0)
            found = bias_ + symbols_[index].st_value;
    });
    return reinterpret_cast<void*>(found);
}

std::optional<LoadedModule> LoadedModule::containing(void (*function)()) noexcept {
    std::optional<LoadedModule> found;
    for_each([&](const LoadedModule& module) {
        if (module.contains(reinterpret_cast<void*>(function))) found = module;
    });
    return found;
}

void* LoadedModule::first_export(const char* name) noexcept {
    void* found = nullptr;
    for_each([&](const LoadedModule& module) {
        if (found == nullptr) found = module.find_export(name);
    });
    return found;
}

bool LoadedModule::replace_export(const char* name, const void* present,
                                  const void* replacement) const noexcept {
    bool is_complete = true;
    for_each_export(name, [&](uint32_t index) {
        ElfW(Addr)& value = symbols_[index].st_value;
        if (bias_ + value == reinterpret_cast<uintptr_t>(present))
            is_complete &= overwrite(&value, reinterpret_cast<uintptr_t>(replacement) - bias_);
    });
    return is_complete;
}

void** LoadedModule::slot_of(const ElfW(Rela) & relocation) const noexcept {
    // These relocation types of x86-64 and AArch64 do not overlap.
    constexpr std::array<uint32_t, 6> kAddressKinds{R_X86_64_64,        R_X86_64_GLOB_DAT,
                                                    R_X86_64_JUMP_SLOT, R_AARCH64_ABS64,
                                                    R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT};
    bool is_slot = std::ranges::count(kAddressKinds, ELF64_R_TYPE(relocation.r_info)) != 0 &&
                   relocation.r_offset % sizeof(void*) == 0;
    return is_slot ? reinterpret_cast<void**>(bias_ + relocation.r_offset) : nullptr;
}

const ElfW(Phdr) * LoadedModule::segment_at(uintptr_t address) const noexcept {
    auto found = std::ranges::find_if(segments_, [&](const ElfW(Phdr) & segment) {
        return segment.p_type == PT_LOAD && address - bias_ - segment.p_vaddr < segment.p_memsz;
    });
    return found != segments_.end() ? &*found : nullptr;
}

int LoadedModule::protection_at(uintptr_t address) const noexcept {
    for (const ElfW(Phdr) & segment : segments_) {
        uintptr_t start = bias_ + segment.p_vaddr;
        if (segment.p_type == PT_GNU_RELRO && address >= page_of(start) &&
            address < page_of(start + segment.p_memsz))
            return PROT_READ;
    }
    ElfW(Word) flags = segment_at(address)->p_flags;
    return PROT_READ | ((flags & PF_W) != 0 ? PROT_WRITE : 0) |
           ((flags & PF_X) != 0 ? PROT_EXEC : 0);
}

bool LoadedModule::overwrite(void* place, uintptr_t value) const noexcept {
    auto address = reinterpret_cast<uintptr_t>(place);
    if (!contains(place)) return false;
    int usual = protection_at(address);
    auto protect = [&](int protection) {
        return (usual & PROT_WRITE) != 0 ||
               in_process::system_call(SYS_mprotect, page_of(address), ::getpagesize(),
                                       protection) == 0;
    };
    // Other threads may be using the page, so it loses no right meanwhile.
    if (!protect(usual | PROT_WRITE)) return false;
    std::atomic_ref(*static_cast<uintptr_t*>(place)).store(value);
    protect(usual);
    return true;
}

}  // namespace sonde::interposers
// NOLINTEND(performance-no-int-to-ptr)
