#include "tracking/address_space.hpp"

#include <algorithm>
#include <atomic>

namespace sonde::tracking {

Mapping Mapping::of(const MappedFile& file, std::shared_ptr<Module> module) {
    uint64_t first =
        module->description.kind == journal::ModuleKind::kAnonymous ? file.start : raw(file.offset);
    if (module->file) {
        auto located = module->file->mapping_start(file.offset, file.size);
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
    return mapping->module->find_recipe(ImageAddress{address - mapping->bias}, interrupted);
}

}  // namespace sonde::tracking
