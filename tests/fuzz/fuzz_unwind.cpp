// The input is at once a section of unwind info, its header, an expression, code and a stack.
#include "unwind/arch.hpp"
#include "unwind/table.hpp"
#include "unwind/walker.hpp"

using namespace sonde;
using namespace sonde::unwind;

namespace {

struct Modules {
    Table table;
    Recipe find(Address address, bool /*interrupted*/) {
        table.interpret(ImageAddress{address});
        const Rule* rule = table.find(ImageAddress{address});
        return rule != nullptr ? Recipe{Recipe::Basis::kTable, *rule, table.expressions()}
                               : Amd64::frame_pointer();
    }
    static uint64_t version() {
        static uint64_t last = 0;
        return ++last;
    }
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    static RuleCache cache;
    Bytes bytes(data, size);
    Registers registers;
    for (size_t number = 0; number < kMaxRegisters; number++) registers.set(number, 8 * number);
    StackCopy stack(0, bytes.first(size / 2), bytes.subspan(size / 2));
    Frame frame(registers, stack);
    evaluate(bytes, 0, 64, frame);
    for (auto kind :
         {BareCode::Kind::kFunction, BareCode::Kind::kStubs, BareCode::Kind::kUnknown}) {
        Amd64::infer({kind, bytes, size % 19, size % 2 == 0});
        Arm64::infer({kind, bytes, size * 3 / 4, size % 2 == 0});
    }
    for (auto flavor : {CfiSection::Flavor::kEhFrame, CfiSection::Flavor::kDebugFrame}) {
        CfiSection section{flavor, Buffer(data, data + size), ImageAddress{0x1000}};
        parse_eh_frame_header(section);
        Modules modules;
        modules.table.add(section, {});
        for (FdeLink link : scan_functions(section)) {
            std::array<Address, 32> frames{};
            registers.instruction = link.start + size % 8;
            walk<Amd64>(registers, stack, modules, cache, frames);
            walk<Arm64>(registers, stack, modules, cache, frames);
        }
    }
    return 0;
}
