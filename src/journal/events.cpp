#include "journal/events.hpp"

#include "base/hash_map.hpp"

namespace sonde::journal {

std::string module_key(const ModuleEvent& module) {
    const Identity& id = module.identity;
    return format("{} {} {} {} {} {} {} {} {}", module.debug_id, module.code_id, raw(module.kind),
                  to_hex(id.build_id), id.names, id.inode, id.size, id.modified, module.path);
}

size_t hash_value(const FrameEvent& frame) { return hash_of(frame.module, frame.value); }
size_t hash_value(const StackEvent& stack) {
    return hash_of(uint64_t{stack.parent} << 32 | stack.frame);
}

}  // namespace sonde::journal
