#include <elf.h>
#include <sys/auxv.h>

#include "base/byte_reader.hpp"
#include "object/identity.hpp"

namespace sonde::object {

Result<Elf> open_vdso() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number.
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
    if (header == nullptr) return fail("this system has no vDSO");
    // The whole file is mapped, and its section table comes last.
    const auto* start = reinterpret_cast<const uint8_t*>(header);
    size_t size = header->e_shoff + size_t{header->e_shnum} * header->e_shentsize;
    return Elf::parse(Source::in_memory(Buffer(start, start + size)));
}

Buffer kernel_build_id() {
    auto notes = read_system_file("/sys/kernel/notes");
    return notes ? build_id_in_notes(as_bytes(*notes), 4) : Buffer{};
}

uint32_t kernel_version() {
    auto vdso = open_vdso();
    const Section* section = vdso ? vdso->section(".note") : nullptr;
    auto notes = section != nullptr ? vdso->read(*section) : Buffer();
    return notes ? ByteReader(find_note(*notes, 4, "Linux", 0)).read<uint32_t>() : 0;
}

std::string boot_id() {
    auto text = read_system_file("/proc/sys/kernel/random/boot_id");
    if (!text) return {};
    std::string_view rest = *text;
    return std::string(take_word(rest));
}

}  // namespace sonde::object
