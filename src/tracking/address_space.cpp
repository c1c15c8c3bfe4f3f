#include "tracking/address_space.hpp"

#include <algorithm>
#include <atomic>

#include "unwind/arch.hpp"

namespace sonde::tracking {

Mapping Mapping::of(const MappedFile& file, std::shared_ptr<Module> module) {
    uint64_t first =
        module->description.kind == journal::ModuleKind::kAnonymous ? file.start : raw(file.offset);
    if (module->elf) {
        auto located = object::locate_mapping(module->elf->segments(), file.offset, file.size);
        if (located) first = raw(*located);
    }
    return {file.start, file.start + file.size, file.start - first, std::move(module)};
}

void AddressSpace::map(Mapping mapping) {
    if (mapping.end <= mapping.start) return;
    static std::atomic<uint64_t> last_version = 1;
    version_ = last_version.fetch_add(1, std::memory_order_relaxed) + 1;

    auto first = std::ranges::upper_bound(mappings_, mapping.start, {}, &Mapping::end);
    auto last = std::ranges::lower_bound(mappings_, mapping.end, {}, &Mapping::start);
    std::vector<Mapping> pieces;
    if (first != last && first->start < mapping.start)
        pieces.emplace_back(*first).end = mapping.start;
    Address end = mapping.end;
    if (mapping.module) pieces.push_back(std::move(mapping));
    if (first != last && (last - 1)->end > end) pieces.emplace_back(*(last - 1)).start = end;
    mappings_.insert(mappings_.erase(first, last), pieces.begin(), pieces.end());
}

[[gnu::hot]] const Mapping* AddressSpace::mapping_at(Address address) const {
    auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
    return found != mappings_.end() && found->start <= address ? &*found : nullptr;
}

unwind::Recipe AddressSpace::find(Address address, bool interrupted) const {
    const Mapping* mapping = mapping_at(address);
    if (mapping == nullptr) return {};
    Module& module = *mapping->module;
    if (module.description.kind == journal::ModuleKind::kAnonymous)
        return unwind::with_arch(module.code_cpu, [](auto arch) { return arch.frame_pointer(); });
    if (module.foreign && module.foreign->kind == object::ForeignFile::Kind::kMachO) {
        if (!module.mach_o_image)
            module.mach_o_image =
                std::make_unique<unwind::MachOImage>(*module.foreign, module.description.path);
        return module.mach_o_image->find(ImageAddress{address - mapping->bias}, interrupted);
    }
    if (module.foreign) {
        if (!module.pe_image)
            module.pe_image = std::make_unique<unwind::PeImage>(*module.foreign,
                                                                is_ntdll(module.description.path));
        return module.pe_image->find(ImageAddress{address - mapping->bias}, interrupted);
    }
    if (!module.elf) return {.basis = unwind::Recipe::Basis::kFileMissing};
    return module.load_sampled_image().find(ImageAddress{address - mapping->bias}, interrupted);
}

}  // namespace sonde::tracking
