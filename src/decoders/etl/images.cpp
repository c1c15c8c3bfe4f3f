#include "decoders/etl/images.hpp"

namespace sonde::etl {

Images::Images(const Log& log, journal::Cpu cpu) : log_(log), cpu_(cpu) {
    for (const Log::Change& change : log.changes) {
        auto found = log.identities.find({change.logged_at, change.pid, change.key});
        if (change.subject == Log::Change::Subject::kImage && found != log.identities.end())
            identities_.try_emplace({change.name, change.size, change.link_time}, found->second);
    }
}

std::string Images::path_of(Index name) const {
    const std::string& path = log_.texts[name];
    if (path.starts_with(R"(\??\)")) return path.substr(4);
    // Such as \Device\HarddiskVolume2\.
    size_t end = path.find('\\', path.find('\\', 1) + 1);
    auto volume =
        end != std::string::npos ? log_.volumes.find(path.substr(0, end + 1)) : log_.volumes.end();
    return volume != log_.volumes.end() ? volume->second + path.substr(end + 1) : path;
}

tracking::Mapping Images::mapping_for(const Log::Change& load, tracking::Modules& modules) {
    if (load.name == 0) return {load.key, load.key + load.size, 0, modules.anonymous()};
    Key key{load.name, load.size, load.link_time};
    Log::Identity identity{load.link_time};
    if (auto own = log_.identities.find({load.logged_at, load.pid, load.key});
        own != log_.identities.end()) {
        identity = own->second;
    } else if (auto shared = identities_.find(key); shared != identities_.end()) {
        identity = shared->second;
    }
    std::shared_ptr<tracking::Module>& module = modules_[{key, identity.debug_id}];
    if (!module) {
        journal::ModuleEvent description{.path = path_of(load.name), .cpu = cpu_};
        description.debug_path = log_.texts[identity.debug_path];
        description.debug_id = log_.texts[identity.debug_id];
        description.code_id = format(
            "{:08X}{:x}", identity.link_time != 0 ? identity.link_time : load.link_time, load.size);
        description.in_kernel = log_.is_kernel(load.key);
        module = modules.add(std::move(description));
    }
    return {load.key, load.key + load.size, load.key, module};
}

}  // namespace sonde::etl
