#include "object/identity.hpp"

namespace sonde::object {

Result<Elf> open_vdso() { return fail("this system has no vDSO"); }
Buffer kernel_build_id() { return {}; }
uint32_t kernel_version() { return 0; }
std::string boot_id() { return {}; }

}  // namespace sonde::object
