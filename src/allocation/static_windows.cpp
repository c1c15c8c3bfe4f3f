#include "agent/heap.hpp"
#include "allocation/start_windows.hpp"
#include "base/windows.hpp"

namespace sonde::agent {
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

}  // namespace sonde::agent
