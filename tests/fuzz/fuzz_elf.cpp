#include "debuginfo/readers/mini_debug_info.hpp"
#include "unwind/image.hpp"

using namespace sonde;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    auto elf = object::Elf::parse(object::Source::in_memory(Buffer(data, data + size)));
    if (!elf) return 0;
    object::SymbolTable table;
    table.add_stubs(*elf);
    debuginfo::read_mini_debug_info(*elf);
    object::locate_mapping(elf->segments(), FileOffset{0}, 4096);
    object::DebugFiles debug_files({});
    unwind::Image image(*elf, "/nonexistent/file", debug_files);
    for (uint64_t address = 0; address < 4096; address += 61) {
        image.find(ImageAddress{address}, address % 2 == 0);
        table.find(ImageAddress{address});
    }
    return 0;
}
