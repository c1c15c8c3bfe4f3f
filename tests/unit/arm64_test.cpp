#include <map>

#include "object/object_file.hpp"
#include "support.hpp"
#include "unwind/arch.hpp"
#include "unwind/walker.hpp"

namespace sonde::test {
namespace {

/// Function N covers 0xN00 to 0xNff, and function 9 is the root.
struct Arm : testing::Test {
    using Recipe = unwind::Recipe;
    using WalkEnd = journal::WalkEnd;
    using Arm64 = unwind::Arm64;
    static constexpr Address kBottom = 0x7000;

    static Recipe described(Recipe recipe) {
        recipe.basis = Recipe::Basis::kTable;
        return recipe;
    }
    /// As GCC makes them: the record lies at the stack pointer.
    static Recipe with_record(int32_t size) {
        Recipe recipe = described(Arm64::leaf());
        recipe.rule.cfa_value = size;
        recipe.rule.registers[29] = {unwind::Location::Kind::kAtOffset, -size};
        recipe.rule.registers[30] = {unwind::Location::Kind::kAtOffset, 8 - size};
        return recipe;
    }
    Recipe find(Address address, bool /*interrupted*/) { return functions[address >> 8]; }
    static uint64_t version() { return 1; }

    /// The fast walk and the exact one must agree.
    std::pair<std::vector<Address>, WalkEnd> run(Address start, std::optional<Address> link,
                                                 std::vector<uint64_t> words, Address fp = 0) {
        unwind::Registers registers;
        registers.instruction = start;
        registers.set(29, fp);
        registers.set(30, link);
        registers.set(31, kBottom);
        unwind::StackCopy stack(kBottom,
                                {reinterpret_cast<const uint8_t*>(words.data()), words.size() * 8});
        std::vector<Address> frames(16);
        std::vector<Address> exact(16);
        auto cache = std::make_unique<unwind::RuleCache>();
        unwind::Walk result = unwind::walk<Arm64>(registers, stack, *this, *cache, frames);
        unwind::Walk other = unwind::walk_exactly<Arm64>(registers, stack, *this, exact);
        frames.resize(result.frame_count);
        exact.resize(other.frame_count);
        EXPECT_EQ(std::tie(frames, result.end), std::tie(exact, other.end));
        return {frames, result.end};
    }
    static auto is(WalkEnd end, auto... frames) {
        return testing::Pair(testing::ElementsAre(frames...), end);
    }

    std::map<Address, Recipe> functions{{1, described(Arm64::leaf())},
                                        {2, with_record(32)},
                                        {3, Arm64::frame_pointer()},
                                        {4, Arm64::signal_return()},
                                        {9, described(Arm64::root())}};
};

TEST_F(Arm, OnlyTheLeafMayHaveItsCallerInTheLinkRegister) {
    EXPECT_THAT(run(0x100, 0x210, {0, 0x910, 0, 0}), is(WalkEnd::kRoot, 0x100, 0x20f, 0x90f));
    EXPECT_THAT(run(0x100, std::nullopt, {0}), is(WalkEnd::kRegisterMissing, 0x100));
    EXPECT_THAT(run(0x200, 0x910, {0, 0x110, 0, 0}), is(WalkEnd::kRegisterMissing, 0x200, 0x10f));
}

TEST_F(Arm, SignaturesAreRemovedForEachWidthOfAddress) {
    for (int bits : {39, 42, 47, 48}) {
        uint64_t signature = ((uint64_t{1} << 55) - 1) >> bits << bits;
        EXPECT_THAT(run(0x100, signature | 0x210, {0, signature | 0x910, 0, 0}),
                    is(WalkEnd::kRoot, 0x100, 0x20f, 0x90f));
    }
}

TEST_F(Arm, AfterAFrameOfUnknownSizeTheCallerIsFoundByItsRecord) {
    EXPECT_THAT(run(0x300, 0, {kBottom + 48, 0x210, 1, 1, 1, 1, 0, 0x910, 1, 1}, kBottom),
                is(WalkEnd::kRoot, 0x300, 0x20f, 0x90f));
}

TEST_F(Arm, ASignalFrameGivesBackAnInterruptedLeafAndItsCaller) {
    // <asm/sigcontext.h>: x0 is at byte 312 of the frame.
    std::vector<uint64_t> words(80);
    words[39 + 30] = 0x910;
    words[39 + 31] = kBottom + 8 * words.size();
    words[39 + 32] = 0x100;
    EXPECT_THAT(run(0x100, 0x410, words), is(WalkEnd::kRoot, 0x100, 0x410, 0x100, 0x90f));
}

TEST(ArmPages, AMappingOf64KibIsPlacedByItsCode) {
    // As lld lays a small program out: all of it lies in the file's first page.
    std::array<object::Segment, 3> segments{
        {{1, false, FileOffset{0}, {ImageAddress{0}, 0x700}},
         {1, true, FileOffset{0x700}, {ImageAddress{0x10700}, 0x200}},
         {1, false, FileOffset{0x900}, {ImageAddress{0x20900}, 0x400}}}};
    EXPECT_EQ(object::locate_mapping(segments, FileOffset{0}, 0x10000), ImageAddress{0x10000});
}

}  // namespace
}  // namespace sonde::test
