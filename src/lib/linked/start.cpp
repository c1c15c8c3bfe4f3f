// Brings the host's calls to the interposers of a library that is linked or loaded with dlopen.
//
// Exporting them would serve only where the library comes before libc in the loader's search. So it
// changes the loader's tables instead, which gives the same order of calls as preloading does. That
// is done in the constructor, while the loader has no other library half bound.
#include <dlfcn.h>
#include <gnu/lib-names.h>

#include <atomic>
#include <cerrno>

#include "lib/core/host/host.hpp"
#include "lib/interposers/fork_in_handler.hpp"
#include "lib/interposers/loaded_module.hpp"
#include "lib/interposers/thread_sanitizer.hpp"
#include "lib/interposers/threads.hpp"
#include "lib/linked/wrapped.hpp"

namespace sonde::linked {
namespace {

using interposers::LoadedModule;

struct Redirection {
    const char* name;
    void* present;
    void* replacement;
};

bool has_shared_libc() noexcept {
    bool is_found = false;
    LoadedModule::for_each([&](const LoadedModule& module) {
        is_found |= std::string_view(module.path()).ends_with("/" LIBC_SO);
    });
    return is_found;
}

/// The static library may be part of a plugin, which the redirected calls would outlive.
void stay_loaded() noexcept {
    auto own = LoadedModule::containing(stay_loaded);
    // Naming dlopen in the code would make the linker warn about a static program.
    auto* open = reinterpret_cast<decltype(&::dlopen)>(LoadedModule::first_export("dlopen"));
    if (own && *own->path() != '\0' && open != nullptr)
        open(own->path(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/// Imports serve the calls that are bound already. Exports serve lazy binding, dlsym, and the
/// libraries that are loaded later.
bool redirect_in(const LoadedModule& module, std::span<const Redirection> redirections) noexcept {
    bool is_complete = true;
    for (const auto& [name, present, replacement] : redirections) {
        is_complete &= module.replace_export(name, present, replacement);
        // A program calls its own functions directly, such as those of a sanitizer inside it.
        is_complete &= *module.path() != '\0' || !module.contains(present);
    }
    is_complete &= module.rebind_imports([&](const char* import, void* bound) {
        for (const auto& [name, present, replacement] : redirections) {
            if (bound == present && std::string_view(name) == import) return replacement;
        }
        return bound;
    });
    return is_complete;
}

/// False if some calls will bypass the interposers.
bool redirect_calls() noexcept {
#define SONDE_REDIRECTION(name)                                           \
    Redirection{#name, reinterpret_cast<void*>(interposers::next().name), \
                reinterpret_cast<void*>(interposers::entry::name)},
    const std::array redirections{SONDE_INTERPOSED(SONDE_REDIRECTION)};
    stay_loaded();
    bool is_complete = true;
    LoadedModule::for_each(
        [&](const LoadedModule& module) { is_complete &= redirect_in(module, redirections); });
    return is_complete;
}

// After the library's other constructors, and before the host's.
[[gnu::constructor(102)]] void begin() {
    bool is_dynamic = has_shared_libc();
    if (!is_dynamic && &sonde_wrapped_functions == nullptr) return;
    int saved = errno;
    lib::host::is_interposed = !is_dynamic || redirect_calls();
    interposers::begin_interposing(::pthread_join);
    interposers::bypass_thread_sanitizer();
    interposers::register_all_threads();
    errno = saved;
}

// Without a priority, since a static program's unwinder gets its tables only after those with one.
[[gnu::constructor]] void prepare_for_forks() {
    if (!has_shared_libc() && lib::host::is_interposed) interposers::prepare_unwinder();
}

}  // namespace
}  // namespace sonde::linked

const sonde::interposers::Next& sonde::interposers::next() noexcept {
    static constinit Next found;
    static constinit std::atomic<const Next*> known = nullptr;
    if (known != nullptr) return *known;
    if (!linked::has_shared_libc()) return *(known = &sonde_wrapped_functions);
#define SONDE_FIND(name) \
    found.name = reinterpret_cast<decltype(found.name)>(LoadedModule::first_export(#name));
    SONDE_INTERPOSED(SONDE_FIND)
    return *(known = &found);
}
