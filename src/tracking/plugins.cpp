#include "tracking/plugins.hpp"

#include <map>

#include "object/elf/dynamic.hpp"

namespace sonde::tracking {

std::vector<uint32_t> find_plugins(const AddressSpace& space) {
    std::map<uint32_t, object::LoaderInfo> libraries;
    std::vector<std::string> needed;
    for (const Mapping& mapping : space.mappings()) {
        const Module& module = *mapping.module;
        if (module.elf() == nullptr || mapping.is_vdso()) continue;
        object::LoaderInfo info = object::read_loader_info(*module.elf());
        if (info.name.empty()) info.name = base_name(module.description.path);
        if (info.is_program) {
            needed.insert(needed.end(), info.needed.begin(), info.needed.end());
        } else {
            libraries[module.description.id] = std::move(info);
        }
    }
    while (!needed.empty()) {
        std::string name(base_name(needed.back()));
        needed.pop_back();
        auto found = std::ranges::find_if(
            libraries, [&](const auto& library) { return library.second.name == name; });
        if (found == libraries.end()) continue;
        needed.insert(needed.end(), found->second.needed.begin(), found->second.needed.end());
        libraries.erase(found);
    }
    std::vector<uint32_t> ids;
    ids.reserve(libraries.size());
    for (const auto& [id, info] : libraries) ids.push_back(id);
    return ids;
}

}  // namespace sonde::tracking
