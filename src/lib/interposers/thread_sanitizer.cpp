#include "lib/interposers/thread_sanitizer.hpp"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include "lib/core/host/host.hpp"
#include "lib/core/host/thread_creation.hpp"
#include "lib/core/output/writer.hpp"
#include "lib/interposers/loaded_module.hpp"
#include "os/files/paths.hpp"

// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void __tsan_init();

namespace sonde::interposers {

void bypass_thread_sanitizer() noexcept {
    if (__tsan_init == nullptr) return;
    auto own = LoadedModule::containing(bypass_thread_sanitizer);
    auto sanitizer = LoadedModule::containing(__tsan_init);
    // Naming these in the code would make the linker warn about a static program.
    auto* open = reinterpret_cast<decltype(&::dlopen)>(LoadedModule::first_export("dlopen"));
    auto* find = reinterpret_cast<decltype(&::dlsym)>(LoadedModule::first_export("dlsym"));
    void* libc = own && sanitizer && base_name(own->path()).starts_with("libsonde")
                     ? open(LIBC_SO, RTLD_NOW | RTLD_NOLOAD)
                     : nullptr;
    lib::host::intercepts_our_calls = libc == nullptr;
    if (libc == nullptr) return;
    own->rebind_imports([&](const char* name, void* bound) {
        // Our own interposers stay.
        bool is_intercepted = sanitizer->contains(bound) && own->find_export(name) == nullptr;
        void* direct = is_intercepted ? find(libc, name) : nullptr;
        return direct != nullptr ? direct : bound;
    });
    lib::create_thread =
        reinterpret_cast<decltype(lib::create_thread)>(find(libc, "pthread_create"));
    lib::join_thread = reinterpret_cast<decltype(lib::join_thread)>(find(libc, "pthread_join"));
    lib::Writer::prepare();
}

}  // namespace sonde::interposers
