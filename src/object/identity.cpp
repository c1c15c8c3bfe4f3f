#include "object/identity.hpp"

#include "base/checksum.hpp"

namespace sonde::object {

namespace {

uint64_t digest_names(const Elf& elf) {
    // It is taken while samples queue up, so beyond this only the size counts.
    constexpr uint64_t kMaxDigested = 2 * kMiB;
    const Section* names = elf.section(".strtab");
    if (names == nullptr) return 0;
    auto bytes = elf.source().read(names->offset, std::min(names->range.size, kMaxDigested));
    return bytes ? names->range.size << 32 | checksum(*bytes) : 0;
}

}  // namespace

std::string debug_id_of(Bytes guid, uint32_t age) {
    // Its first three fields are little-endian.
    constexpr std::array<size_t, 16> kOrder{3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    std::string id;
    for (size_t i : kOrder) id += format("{:02X}", i < guid.size() ? guid[i] : 0);
    return id + format("{:X}", age);
}

std::string_view file_name(std::string_view path) {
    return path.starts_with('/') ? base_name(path) : path.substr(path.find_last_of("/\\") + 1);
}

bool is_ntdll(std::string_view path) { return to_upper(file_name(path)) == "NTDLL.DLL"; }

Identity identity_of(const Elf& elf) {
    if (!elf.build_id().empty()) return {.build_id = elf.build_id(), .names = digest_names(elf)};
    const FileStatus& status = elf.source().status();
    return {{}, status.inode, status.size, status.modified};
}

bool has_identity(const Elf& elf, const Identity& identity) {
    if (identity.build_id != elf.build_id()) return false;
    Identity other = identity_of(elf);
    // A stripped copy is still the same program.
    if (identity.names == 0 || other.names == 0) other.names = identity.names;
    return identity == other;
}

Result<Elf> open_identified(const std::string& path, const Identity& identity) {
    SONDE_ASSIGN(Elf elf, path == kVdsoPath ? open_vdso() : Elf::open_isolated(path));
    if (!has_identity(elf, identity)) return fail("{} has changed since it was recorded", path);
    return elf;
}

}  // namespace sonde::object
