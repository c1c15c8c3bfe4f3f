#include <dlfcn.h>
#include <mach-o/dyld.h>

#include "in_process/state/threads.hpp"
#include "in_process/walking/loader_log.hpp"
#include "tracking/mach_images.hpp"

namespace sonde::in_process {
namespace {

template <bool kIsLoaded>
void take_report(const mach_header* header, intptr_t /*slide*/) {
    // Call dladdr outside the log's lock, since it takes dyld's lock.
    Dl_info found{};
    bool has_path = kIsLoaded && ::dladdr(header, &found) != 0;
    auto describe = [&] {
        os::mach::System& system = os::mach::System::real();
        auto start = reinterpret_cast<Address>(header);
        tracking::MappedFile file = tracking::image_at(system, *system.task_of(own_pid()), start)
                                        .value_or(tracking::MappedFile{});
        if (!has_path) file.image_kind.reset();
        if (file.is_image()) file.path = found.dli_fname;
        return file;
    };
    LoaderLog::report(std::ref(describe));
}

}  // namespace

void LoaderLog::ask_for_reports() {
    // dyld never unloads a library that has registered these callbacks.
    ::_dyld_register_func_for_add_image(take_report<true>);
    ::_dyld_register_func_for_remove_image(take_report<false>);
}

}  // namespace sonde::in_process
