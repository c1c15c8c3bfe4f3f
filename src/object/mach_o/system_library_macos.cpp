#include <mach/mach.h>

#include "object/mach_o/mach_o.hpp"

// Declared in dyld's dyld_priv.h.
extern "C" const void* _dyld_get_shared_cache_range(size_t* size);

namespace sonde::object {

std::optional<MachO> MachO::open_system_library(std::string_view debug_id) {
    // All of the cache is mapped, whichever libraries are loaded. It has holes.
    auto memory = Source::of_process([](Address start, std::span<uint8_t> buffer) {
        vm_size_t size = 0;
        return ::vm_read_overwrite(mach_task_self(), start, buffer.size(),
                                   reinterpret_cast<vm_address_t>(buffer.data()),
                                   &size) == KERN_SUCCESS;
    });
    size_t size = 0;
    return find_in_shared_cache(
        memory, reinterpret_cast<Address>(::_dyld_get_shared_cache_range(&size)), debug_id);
}

}  // namespace sonde::object
