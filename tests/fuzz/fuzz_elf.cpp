#include "debuginfo/dwarf/lookup.hpp"
#include "debuginfo/readers/mini_debug_info.hpp"
#include "unwind/elf_image.hpp"

using namespace sonde;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    auto elf = object::Elf::parse(object::Source::in_memory(Buffer(data, data + size)));
    if (!elf) return 0;
    object::SymbolTable table;
    elf->add_symbols(table);
    debuginfo::read_mini_debug_info(*elf);
    object::locate_mapping(elf->segments(), FileOffset{0}, 4096);
    object::DebugFiles debug_files({});
    unwind::ElfImage image(*elf, "/nonexistent/file", debug_files);
    std::vector<uint64_t> addresses;
    for (uint64_t address = 0; address < 4096; address += 61) {
        image.find(ImageAddress{address}, address % 2 == 0);
        table.find(ImageAddress{address});
        addresses.push_back(address);
    }
    profile::SymbolSet set;
    debuginfo::dwarf::look_up({*elf, &*elf, &*elf}, addresses, set);
    return 0;
}
