#include "lib/core/heap.hpp"
#include "lib/heap/start_windows.hpp"
#include "os/windows.hpp"

namespace sonde::lib {
namespace {

const struct Starter {
    Starter() noexcept {
        // A DLL's constructors run under the loader's lock, where no thread can start.
        if (windows::Extent::of(::GetModuleHandleW(nullptr)).contains(windows::address_of(this)))
            start_once();
    }
} kStarter;

}  // namespace

bool has_allocation_functions() noexcept { return true; }

}  // namespace sonde::lib
