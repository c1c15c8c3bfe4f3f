#pragma once

#include <link.h>

#include <optional>
#include <span>
#include <string_view>

namespace sonde::interposers {

/// The tables by which the loader has bound one binary of this process. It must stay loaded.
class LoadedModule {
public:
    explicit LoadedModule(const dl_phdr_info& info) noexcept;

    /// Calls `visit` for the program and each library, in the order in which they were loaded.
    template <class Visit>
    static void for_each(Visit visit) noexcept {
        auto call = [](dl_phdr_info* info, size_t /*size*/, void* function) {
            (*static_cast<Visit*>(function))(LoadedModule(*info));
            return 0;
        };
        ::dl_iterate_phdr(call, &visit);
    }

    static std::optional<LoadedModule> containing(void (*function)()) noexcept;
    /// The function of this name in the first module that exports one, or null.
    static void* first_export(const char* name) noexcept;

    /// Empty for the program.
    const char* path() const noexcept { return path_; }
    bool contains(const void* address) const noexcept;

    /// The address of the function that it exports under this name, or null.
    void* find_export(const char* name) const noexcept;
    /// Has the loader's later searches for `name` give `replacement`, where they would have given
    /// `present`. False if this module's symbols cannot be changed.
    bool replace_export(const char* name, const void* present,
                        const void* replacement) const noexcept;

    /// Calls `choose` with the name and the bound address of each import, and binds the import to
    /// what it returns. False if one could not be changed.
    template <class Choose>
    bool rebind_imports(Choose choose) const noexcept {
        bool is_complete = true;
        for (std::span<const ElfW(Rela)> table : {relocations_, plt_relocations_}) {
            for (const ElfW(Rela) & relocation : table) {
                void** slot = slot_of(relocation);
                if (slot == nullptr) continue;
                const char* name = names_ + symbols_[ELF64_R_SYM(relocation.r_info)].st_name;
                if (void* wanted = choose(name, *slot); wanted != *slot)
                    is_complete &=
                        overwrite(static_cast<void*>(slot), reinterpret_cast<uintptr_t>(wanted));
            }
        }
        return is_complete;
    }

private:
    template <class Visit>
    void for_each_export(const char* name, Visit visit) const noexcept;
    /// Null unless the relocation puts the address of a symbol into an aligned word.
    void** slot_of(const ElfW(Rela) & relocation) const noexcept;
    const ElfW(Phdr) * segment_at(uintptr_t address) const noexcept;
    int protection_at(uintptr_t address) const noexcept;
    /// Stores a word, also where the page is read-only.
    bool overwrite(void* place, uintptr_t value) const noexcept;

    uintptr_t bias_;
    const char* path_;
    std::span<const ElfW(Phdr)> segments_;
    ElfW(Sym) * symbols_ = nullptr;
    const char* names_ = nullptr;
    const uint32_t* hash_table_ = nullptr;
    const ElfW(Versym) * versions_ = nullptr;
    std::span<const ElfW(Rela)> relocations_;
    std::span<const ElfW(Rela)> plt_relocations_;
};

}  // namespace sonde::interposers
