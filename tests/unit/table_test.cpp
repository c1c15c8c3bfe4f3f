#include "unwind/table.hpp"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <random>

#include "base/byte_writer.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using namespace unwind;
using Kind = Location::Kind;

std::string library_with(const char* symbol) {
    Dl_info info{};
    dladdr(dlsym(RTLD_NEXT, symbol), &info);
    return info.dli_fname;
}

/// libdw gives every rule as an expression; this reads back the plain ones.
void expect_same_register(Dwarf_Frame* frame, int number, Location ours) {
    std::array<Dwarf_Op, 3> space{};
    Dwarf_Op* ops = nullptr;
    size_t count = 0;
    ASSERT_EQ(dwarf_frame_register(frame, number, space.data(), &ops, &count), 0);
    if (count == 0) {
        // For a register that the table does not mention, libdw fills in its idea of the ABI.
        EXPECT_THAT(ours.kind(), testing::AnyOf(Kind::kSame, Kind::kUndefined));
        if (number == 16) {
            EXPECT_EQ(ours.kind(), Kind::kUndefined);
        }
    } else if (ops[0].atom == DW_OP_regx) {
        EXPECT_EQ(ours, Location(Kind::kRegister, static_cast<int32_t>(ops[0].number)));
    } else if (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst)) {
        EXPECT_EQ(ours,
                  Location(Kind::kAtOffset, count == 1 ? 0 : static_cast<int32_t>(ops[1].number)));
    } else {
        EXPECT_THAT(ours.kind(),
                    testing::AnyOf(Kind::kAtExpression, Kind::kExpression, Kind::kOffset));
    }
}

void expect_same_rule(Dwarf_Frame* frame, const Rule& ours) {
    bool is_signal = false;
    EXPECT_EQ(dwarf_frame_info(frame, nullptr, nullptr, &is_signal), ours.return_register);
    EXPECT_EQ(is_signal, ours.signal_frame);
    Dwarf_Op* ops = nullptr;
    size_t count = 0;
    ASSERT_EQ(dwarf_frame_cfa(frame, &ops, &count), 0);
    if (count == 1 && ops[0].atom == DW_OP_bregx) {
        EXPECT_EQ(
            std::tuple(ours.cfa, ours.cfa_register, ours.cfa_value),
            std::tuple(Rule::Cfa::kRegister, ops[0].number, static_cast<int32_t>(ops[0].number2)));
    } else {
        EXPECT_EQ(ours.cfa, Rule::Cfa::kExpression);
    }
    for (int number : {3, 6, 12, 13, 14, 15, 16})
        expect_same_register(frame, number, ours.registers[number]);
}

struct SystemLibrary : testing::TestWithParam<const char*> {};

TEST_P(SystemLibrary, RulesAgreeWithLibdw) {
    object::Elf elf = must(object::Elf::open(library_with(GetParam())));
    Table table;
    table.add(elf);
    elf_version(EV_CURRENT);
    Elf* theirs = elf_begin(elf.source().file()->descriptor(), ELF_C_READ, nullptr);
    Dwarf_CFI* cfi = dwarf_getcfi_elf(theirs);
    ASSERT_NE(cfi, nullptr);

    std::mt19937_64 random(1);  // Seeded, so that a failure repeats.
    auto code = std::ranges::find(elf.segments(), true, &object::Segment::executable)->range;
    int described = 0;
    for (int i = 0; i < 30'000 && !HasFailure(); i++) {
        uint64_t address = raw(code.start) + random() % code.size;
        SCOPED_TRACE(address);
        Dwarf_Frame* frame = nullptr;
        bool known = dwarf_cfi_addrframe(cfi, address + elf.image_base(), &frame) == 0;
        const Rule* ours = table.find(ImageAddress{address});
        EXPECT_EQ(ours != nullptr, known);
        if (ours != nullptr && known) expect_same_rule(frame, *ours);
        auto interpreted = table.interpret(ImageAddress{address});
        EXPECT_EQ(interpreted.has_value(), known);
        if (interpreted && known) expect_same_rule(frame, interpreted->rule);
        described += known ? 1 : 0;
        std::free(frame);
    }
    EXPECT_GT(described, 20'000);
    dwarf_cfi_end(cfi);
    elf_end(theirs);
}

// libc, libm, libstdc++, the loader and libdw.
INSTANTIATE_TEST_SUITE_P(Table, SystemLibrary,
                         testing::Values("qsort", "cos", "__cxa_demangle", "__tls_get_addr",
                                         "dwarf_begin"));

TEST(Table, ScanningFindsTheFunctionsThatTheLinkerListed) {
    object::Elf elf = must(object::Elf::open(library_with("qsort")));
    auto load = [&](const char* name) {
        return CfiSection{CfiSection::Flavor::kEhFrame, must(elf.read(*elf.section(name))),
                          elf.section(name)->range.start};
    };
    std::vector<FdeLink> scanned = scan_functions(load(".eh_frame"));
    std::ranges::sort(scanned, {}, &FdeLink::start);
    std::vector<FdeLink> listed = parse_eh_frame_header(load(".eh_frame_hdr")).value().functions;
    EXPECT_GT(listed.size(), 1000U);
    EXPECT_TRUE(std::ranges::equal(scanned, listed, {}, &FdeLink::offset, &FdeLink::offset));
}

TEST(Table, HugeFunctionsAreCompiledOnlyUpToALimit) {
    constexpr uint32_t kFunctions = 40;
    constexpr uint32_t kPadding = 400'000;
    // A CIE of version 1, with the CFA at rsp + 8.
    Buffer bytes{12, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 1, 0, 1, 0x78, 16, DW_CFA_def_cfa, 7, 8};
    for (uint64_t start = 1; start <= kFunctions; start++) {
        append_fixed(bytes, std::array<uint32_t, 2>{20 + kPadding, 0});
        append_fixed(bytes, std::array<uint64_t, 2>{start, 1});
        bytes.resize(bytes.size() + kPadding, DW_CFA_nop);
    }
    Table table;
    table.add({CfiSection::Flavor::kDebugFrame, std::move(bytes), {}, 0}, {});
    std::vector<Rule::Cfa> kinds;
    for (uint64_t start = 1; start <= kFunctions; start++)
        kinds.push_back(table.find(ImageAddress{start})->cfa);
    EXPECT_EQ(kinds.front(), Rule::Cfa::kRegister);
    EXPECT_EQ(kinds.back(), Rule::Cfa::kInvalid);
}

TEST(Elf, OtherAndTruncatedFilesSayWhichTheyAre) {
    EXPECT_THAT(error_of(object::Elf::open("/etc/passwd")),
                testing::HasSubstr("/etc/passwd: it is not an ELF file"));
    EXPECT_THAT(error_of(object::Elf::open("/dev/zero")), testing::HasSubstr("not a regular file"));
    Buffer head = must(must(object::Source::open(library_with("qsort")))->read({}, 100));
    EXPECT_THAT(error_of(object::Elf::parse(object::Source::in_memory(head))),
                testing::HasSubstr("truncated"));
}

}  // namespace
}  // namespace sonde::test
