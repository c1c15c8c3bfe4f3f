#include <dlfcn.h>
#include <gnu/lib-names.h>

#include "agent/thread_creation.hpp"
#include "agent/writer.hpp"
#include "interposers/loaded_module.hpp"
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

/// Points each import of this library that the loader has bound to `sanitizer` at libc's function
/// of that name. Our own interposers stay.
void rebind(const void* sanitizer, void* libc) {
    std::optional<interposers::LoadedModule> own;
    interposers::LoadedModule::for_each([&](const interposers::LoadedModule& module) {
        if (module.contains(reinterpret_cast<void*>(rebind))) own = module;
    });
    if (!own) return;
    own->rebind_imports([&](const char* name, void* bound) {
        bool is_intercepted = binary_of(bound) == sanitizer && own->find_export(name) == nullptr;
        void* direct = is_intercepted ? ::dlsym(libc, name) : nullptr;
        return direct != nullptr ? direct : bound;
    });
}

}  // namespace

void bypass_thread_sanitizer() noexcept {
    void* libc = __tsan_init != nullptr ? ::dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD) : nullptr;
    if (libc == nullptr) return;
    rebind(binary_of(reinterpret_cast<void*>(__tsan_init)), libc);
    agent::create_thread =
        reinterpret_cast<decltype(agent::create_thread)>(::dlsym(libc, "pthread_create"));
    agent::join_thread =
        reinterpret_cast<decltype(agent::join_thread)>(::dlsym(libc, "pthread_join"));
    agent::Writer::prepare();
}

}  // namespace sonde::preload
