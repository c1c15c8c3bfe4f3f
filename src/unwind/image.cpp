#include "unwind/image.hpp"

#include "unwind/elf_image.hpp"
#include "unwind/mach_o_image.hpp"
#include "unwind/x86_64/pe_image.hpp"

namespace sonde::unwind {

std::unique_ptr<Image> Image::of(const object::ObjectFile& file, const std::string& path) {
    switch (file.kind()) {
        case object::Kind::kElf:
            return std::make_unique<ElfImage>(
                *file.as<object::Elf>(), path,
                object::DebugFiles({std::string(object::kSystemDebugRoot)}));
        case object::Kind::kPe:
            return std::make_unique<PeImage>(*file.as<object::Pe>(), object::is_ntdll(path));
        case object::Kind::kMachO:
            return std::make_unique<MachOImage>(*file.as<object::MachO>(), path);
        case object::Kind::kPdb: break;
    }
    return nullptr;
}

}  // namespace sonde::unwind
