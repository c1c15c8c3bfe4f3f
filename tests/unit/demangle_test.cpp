#include "debuginfo/demangle.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "symbols/expansion.hpp"

namespace sonde::test {
namespace {

constexpr std::string_view kBase62 =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The type P<T, T>, where T is the same with one level less. `first` is the number that P gets
/// among the substitutions.
std::string doubling_type(size_t levels, size_t first) {
    auto reference = [](size_t number) {
        constexpr size_t kBase = 36;
        std::string digits = number > kBase ? std::string(1, kBase62[(number - 1) / kBase]) : "";
        return "S" + to_upper(digits + kBase62[(number - 1) % kBase]) + "_";
    };
    std::string type = "1PI";
    for (size_t i = 1; i < levels; i++) type += reference(first) + "I";
    type += "iiE";
    for (size_t i = 1; i < levels; i++) type += reference(first + i) + "E";
    return type;
}

TEST(Demangling, ASmallDoublingNameIsWhole) {
    EXPECT_EQ(debuginfo::demangle("_Z1fI" + doubling_type(2, 1) + "EvPT_"),
              "void f<P<P<int, int>, P<int, int> > >(P<P<int, int>, P<int, int> >*)");
}

TEST(Demangling, ANameOfTerabytesKeepsItsStartAndStaysDistinct) {
    // GCC's demangler refuses the longer one, which leaves it to LLVM's.
    for (size_t levels : {40, 200}) {
        std::string start = "_Z1fI" + doubling_type(levels, 1);
        std::string name = debuginfo::demangle(start + "EvPT_");
        EXPECT_TRUE(name.starts_with("void f<P<P<") || name.starts_with(start)) << name;
        EXPECT_TRUE(levels > 40 || name.starts_with("void f<P<P<")) << name;
        EXPECT_LE(name.size(), symbols::kMaxNameSize);
        EXPECT_NE(name, debuginfo::demangle(start + "EvRT_"));
    }
}

TEST(Demangling, ATypeInAPackExpansionIsBoundedToo) {
    EXPECT_LE(debuginfo::demangle("_Z1fIJEEvDp" + doubling_type(60, 1)).size(),
              symbols::kMaxNameSize);
}

TEST(Demangling, ADoublingRustNameStaysMangled) {
    auto name_of = [](size_t levels) {
        // Pairs of a type and a reference to it, as the argument of the function a::f.
        std::string start = "INvC1a1f";
        std::string name = start + std::string(levels, 'T') + "h";
        for (size_t i = 0; i < levels; i++)
            name += format("B{}_E", kBase62[start.size() + levels - i - 1]);
        return "_R" + name + "E";
    };
    EXPECT_TRUE(symbols::is_bounded_rust_name(name_of(2)));
#ifdef SONDE_WITH_LLVM
    EXPECT_EQ(debuginfo::demangle(name_of(2)), "a::f::<((u8, u8), (u8, u8))>");
#endif
    EXPECT_EQ(debuginfo::demangle(name_of(50)), name_of(50));
}

TEST(Demangling, ADoublingMicrosoftNameStaysMangled) {
    std::string type = "U?$P@HH@@";
    for (int i = 0; i < 50; i++) type = format("U?$P@{}U1@@@", type);
    std::string name = format("?f@@YAXPEA{}@Z", type);
    EXPECT_EQ(debuginfo::demangle(name), name);
}

TEST(Demangling, APlainNameIsCutBetweenCharacters) {
    std::string name;
    for (size_t i = 0; i < symbols::kMaxNameSize; i++) name += "\xe2\x82\xac";
    std::string cut = debuginfo::demangle("x" + name);
    EXPECT_LE(cut.size(), symbols::kMaxNameSize);
    EXPECT_EQ(valid_utf8(cut), cut);
}

}  // namespace
}  // namespace sonde::test
