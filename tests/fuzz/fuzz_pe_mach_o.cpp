// PE, PDB and Mach-O headers, and Breakpad's text.
#include "base/byte_reader.hpp"
#include "debuginfo/readers/breakpad.hpp"
#include "object/mach_o/protection.hpp"
#include "object/symbol_table.hpp"
#include "unwind/image.hpp"
#include "unwind/x86_64/compact.hpp"

using namespace sonde;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace std::string_literals;
    // The magic numbers, which the fuzzer would never guess.
    for (const std::string& head :
         {""s, "MZ" + std::string(58, 0) + "\x40\0\0\0PE\0\0"s, "\xcf\xfa\xed\xfe"s,
          "\xca\xfe\xba\xbe\0\0\0"s, "Microsoft C/C++ MSF 7.00\r\n\032DS\0\0\0\0\2\0\0"s}) {
        Buffer bytes(head.begin(), head.end());
        bytes.insert(bytes.end(), data, data + size);
        for (const auto& file : object::ObjectFile::parse_any(object::Source::in_memory(bytes))) {
            // fuzz_elf covers those, without the system's debug files.
            if (file->kind() == object::Kind::kElf) continue;
            object::SymbolTable table;
            file->add_symbols(table);
            table.find(ImageAddress{size});
            auto image = unwind::Image::of(*file, "dyld");
            for (uint64_t address = 0; image && address < size; address += 61) {
                image->find(ImageAddress{address}, address % 2 == 0);
                image->function_at(ImageAddress{address});
            }
            if (const auto* mach_o = file->as<object::MachO>()) object::Protection::of(*mach_o);
        }
    }
    unwind::parse_compact_unwind({data, size});
    for (size_t at = 0; at + 4 <= std::min<size_t>(size, 64); at += 4) {
        unwind::CompactEntry entry{0, ByteReader({data + at, 4}).read<uint32_t>()};
        unwind::x86_64::expand(
            entry, {unwind::BareCode::Kind::kFunction, {data, size}, at * 3, at % 8 == 0});
    }
    std::string text = "FUNC 0 20 0 f\nINLINE ";
    text += as_text({data, size});
    MemoryInput input(as_bytes(text));
    if (text.find_first_of("_?") == std::string::npos)  // Not the libraries' demanglers.
        debuginfo::read_breakpad(input, std::array<uint64_t, 3>{0, 17, UINT64_MAX});
    return 0;
}
