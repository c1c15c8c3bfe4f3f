#include "object/identity.hpp"

namespace sonde::object {

Identity Identity::of(const Elf& elf) {
    if (!elf.build_id().empty()) return {elf.build_id()};
    const FileStatus& status = elf.source().status();
    return {{}, status.inode, status.size, status.modified};
}

bool Identity::matches(const Elf& elf) const { return *this == of(elf); }

Result<Elf> open_identified(const std::string& path, const Identity& identity) {
    SONDE_ASSIGN(Elf elf, path == kVdsoPath ? open_vdso() : Elf::open(path));
    if (!identity.matches(elf)) return fail("{} has changed since it was recorded", path);
    return elf;
}

}  // namespace sonde::object
