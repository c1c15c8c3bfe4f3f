// print_rules FILE [entries|calls|inferred]
// For each address on stdin, prints how the code there is left: the base register and the offset of
// the CFA, and the slots of the return address and the frame pointer. `calls` takes the addresses
// for those of callers, and `inferred` does without an ELF file's tables. `entries` prints a Mach-O
// file's compact entries instead.
#include <iostream>

#include "unwind/arch.hpp"
#include "unwind/elf_image.hpp"
#include "unwind/mach_o_image.hpp"

using namespace sonde;
using namespace sonde::unwind;

namespace {

template <class Find>
void print_rules(journal::Cpu cpu, Find find) {
    RegisterRoles roles = with_arch(cpu, []<class Arch>(Arch) { return Arch::kRoles; });
    for (uint64_t address = 0; std::cin >> std::hex >> address;) {
        Recipe recipe = find(ImageAddress{address});
        const Rule& rule = recipe.rule;
        auto slot = [&](size_t number) {
            Location place = rule.registers[number];
            return place.kind() == Location::Kind::kAtOffset ? std::to_string(place.value()) : "-";
        };
        bool is_exact = recipe.basis > Recipe::Basis::kFramePointer;
        std::cout << (!is_exact                                  ? "?"
                      : rule.cfa_register == roles.stack_pointer ? "sp"
                                                                 : "fp")
                  << ' ' << rule.cfa_value << ' ' << slot(rule.return_register) << ' '
                  << slot(roles.frame_pointer) << '\n';
    }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
    auto source = object::Source::open(argc > 1 ? argv[1] : "");
    std::string_view mode = argc > 2 ? argv[2] : "";
    if (!source) return 2;
    if (auto elf = object::Elf::parse(*source)) {
        ElfImage image(*elf, argv[1], object::DebugFiles({}));
        print_rules(elf->cpu(), [&](ImageAddress address) {
            auto range = mode == "inferred" ? image.function_at(address) : std::nullopt;
            if (!range) return image.find(address, mode != "calls");
            return Arm64::infer({BareCode::Kind::kFunction, *elf->read(*range),
                                 raw(address) - raw(range->start), true});
        });
    }
    for (const object::MachO& file : object::MachO::parse(*source)) {
        MachOImage image(file, argv[1]);
        for (CompactEntry entry : mode == "entries" ? image.entries() : std::span<CompactEntry>())
            std::cout << entry.start << ' ' << entry.encoding << '\n';
        print_rules(file.cpu(), [&](ImageAddress at) { return image.find(at, mode != "calls"); });
    }
}
