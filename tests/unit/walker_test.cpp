#include "unwind/walker.hpp"

#include <map>

#include "support.hpp"
#include "unwind/x86_64/arch.hpp"

namespace sonde::test {
namespace {

using namespace unwind;
using testing::ElementsAre;
using Kind = Location::Kind;

constexpr uint8_t kRbx = 3;
constexpr uint8_t kRbp = 6;
constexpr uint8_t kRsp = 7;
constexpr Address kStack = 0x7000;

Recipe from(uint8_t base, int32_t offset,
            std::initializer_list<std::pair<int, int32_t>> saved = {}) {
    Recipe recipe{Recipe::Basis::kTable, {Rule::Cfa::kRegister, base, 16, false, offset}};
    recipe.rule.registers[16] = {Kind::kAtOffset, -8};
    for (auto [number, slot] : saved) recipe.rule.registers[number] = {Kind::kAtOffset, slot};
    return recipe;
}

/// Function N covers 0xN00 to 0xNff, and function 9 is the root.
struct Walker : testing::Test {
    Recipe find(Address address, bool /*interrupted*/) { return functions[address >> 8]; }
    uint64_t version() const { return current_version; }

    std::pair<std::vector<Address>, WalkEnd> run(Address start, std::vector<uint64_t> words,
                                                 uint64_t rbp = 0, size_t buffer = 16) {
        Registers registers;
        registers.instruction = start;
        registers.set(kRsp, kStack);
        registers.set(kRbp, rbp);
        registers.set(kRbx, 0);
        Bytes bytes(reinterpret_cast<const uint8_t*>(words.data()), words.size() * 8);
        std::vector<Address> frames(buffer);
        // The split falls inside a word, as the end of a ring does for an unaligned stack.
        StackCopy stack(kStack, bytes.first(3), bytes.subspan(3));
        Walk result = walk<Amd64>(registers, stack, *this, *cache, frames);
        frames.resize(result.frame_count);
        return {frames, result.end};
    }

    std::map<Address, Recipe> functions{{9, Amd64::root()}};
    uint64_t current_version = 1;
    std::unique_ptr<RuleCache> cache = std::make_unique<RuleCache>();
};

auto gives(WalkEnd end, auto... frames) { return testing::Pair(ElementsAre(frames...), end); }

TEST_F(Walker, TellsARootFromEachKindOfCut) {
    functions[9].basis = Recipe::Basis::kTable;
    functions[1] = from(kRsp, 8);
    functions[2] = {Recipe::Basis::kTable};
    functions[3] = {Recipe::Basis::kFileMissing};
    EXPECT_THAT(run(0x100, {0x910}), gives(WalkEnd::kRoot, 0x100, 0x90f));
    EXPECT_THAT(run(0x100, {0x110}), gives(WalkEnd::kStackCopy, 0x100, 0x10f));
    EXPECT_THAT(run(0x100, {0x210}), gives(WalkEnd::kBadUnwindInfo, 0x100, 0x20f));
    EXPECT_THAT(run(0x100, {0x310}), gives(WalkEnd::kFileMissing, 0x100, 0x30f));
    functions[5] = from(12, 8);
    EXPECT_THAT(run(0x100, {0x510}), gives(WalkEnd::kRegisterMissing, 0x100, 0x50f));
    EXPECT_THAT(run(0x100, {0x410}), gives(WalkEnd::kUnmappedCode, 0x100));
    EXPECT_THAT(run(0x100, {0x110, 0x110}, 0, 2), gives(WalkEnd::kTooManyFrames, 0x100, 0x10f));
}

TEST_F(Walker, ForgetsRulesWhenTheMappingsChange) {
    functions[9].basis = Recipe::Basis::kTable;
    functions[1] = from(kRsp, 8);
    EXPECT_THAT(run(0x100, {0x910, 0x920}), gives(WalkEnd::kRoot, 0x100, 0x90f));
    functions[1] = from(kRsp, 16);
    current_version++;
    EXPECT_THAT(run(0x100, {0x910, 0x920}), gives(WalkEnd::kRoot, 0x100, 0x91f));
}

TEST_F(Walker, RecoversAnyRegisterThatACallersFrameDependsOn) {
    functions[1] = from(kRsp, 16, {{kRbx, -16}});
    functions[2] = from(kRbx, 8);
    EXPECT_THAT(run(0x100, {kStack + 24, 0x210, 0, 0x910}),
                gives(WalkEnd::kRoot, 0x100, 0x20f, 0x90f));
}

TEST_F(Walker, KeepsAFramePointerThatTheEpilogueHasAlreadyPopped) {
    functions[1] = from(kRsp, 8, {{kRbp, -16}});
    functions[2] = from(kRbp, 16, {{kRbp, -16}});
    EXPECT_THAT(run(0x100, {0x210, 0, 0x910}, kStack + 8),
                gives(WalkEnd::kRoot, 0x100, 0x20f, 0x90f));
}

TEST_F(Walker, EvaluatesThePltExpressionOnBothSidesOfThePush) {
    // rsp + 8 + (((rip & 15) >= 11) << 3), as GNU ld writes it.
    const Buffer expression{11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22};
    functions[1] = from(kRsp, 0);
    functions[1].rule.cfa = Rule::Cfa::kExpression;
    functions[1].expressions = expression;
    EXPECT_THAT(run(0x106, {0x910, 0x920}), gives(WalkEnd::kRoot, 0x106, 0x90f));
    EXPECT_THAT(run(0x10b, {0x910, 0x920}), gives(WalkEnd::kRoot, 0x10b, 0x91f));
}

TEST_F(Walker, DoesNotBlameTheDepthForAReadBelowTheStackPointer) {
    // *(rsp - 8) + 8, as in OpenSSL's SHA-512.
    const Buffer expression{5, 0x77, 0x78, 0x06, 0x23, 8};
    functions[1] = {Recipe::Basis::kTable, {Rule::Cfa::kExpression}, expression};
    EXPECT_THAT(run(0x100, {0x910}), gives(WalkEnd::kBelowStackPointer, 0x100));
}

TEST_F(Walker, StopsAnExpressionThatLoops) {
    const Buffer expression{3, 0x2f, 0xfd, 0xff};
    functions[1] = {Recipe::Basis::kTable, {Rule::Cfa::kExpression}, expression};
    EXPECT_THAT(run(0x100, {0x910}), gives(WalkEnd::kBadUnwindInfo, 0x100));
}

TEST_F(Walker, TakesANullFramePointerForTheRootOnlyAtTheEndOfAChain) {
    functions[1] = functions[2] = Amd64::frame_pointer();
    EXPECT_THAT(run(0x100, {0, 0x210}, kStack), gives(WalkEnd::kRoot, 0x100, 0x20f));
    EXPECT_THAT(run(0x100, {0, 0x210}, 0), gives(WalkEnd::kNoUnwindInfo, 0x100));
    EXPECT_THAT(run(0x100, {0, 0x555}, kStack), gives(WalkEnd::kNoUnwindInfo, 0x100));
}

TEST(BareCode, FollowsTheFramePointerOnlyBetweenPrologueAndReturn) {
    // push rbp; mov rbp, rsp; nop; pop rbp; ret
    const Buffer code{0x55, 0x48, 0x89, 0xe5, 0x90, 0x5d, 0xc3};
    auto cfa = [&](uint64_t offset) {
        Rule rule = Amd64::infer({BareCode::Kind::kFunction, code, offset, true}).rule;
        return std::pair<int, int>(rule.cfa_register, rule.cfa_value);
    };
    EXPECT_THAT((std::array{cfa(0), cfa(1), cfa(4), cfa(6)}),
                ElementsAre(std::pair(kRsp, 8), std::pair(kRsp, 16), std::pair(kRbp, 16),
                            std::pair(kRsp, 8)));
}

Recipe infer_at(const Buffer& code, uint64_t offset, BareCode::Kind kind, bool interrupted = true) {
    return Amd64::infer({kind, code, offset, interrupted});
}

TEST(BareCode, FindsTheFrameAndItsRegistersFromEitherEnd) {
    // push rbx; sub rsp, 16; mov ebx, 1; add rsp, 16; pop rbx; ret
    const Buffer code{0x53, 0x48, 0x83, 0xec, 16,   0xbb, 1,    0,
                      0,    0,    0x48, 0x83, 0xc4, 16,   0x5b, 0xc3};
    for (auto kind : {BareCode::Kind::kFunction, BareCode::Kind::kUnknown})
        EXPECT_EQ(infer_at(code, 10, kind).rule, from(kRsp, 32, {{kRbx, -16}}).rule);
}

TEST(BareCode, DoesNotRunOnFromACallThatNeverReturns) {
    // push rax; call exit; and the next function: ret
    const Buffer code{0x50, 0xe8, 0, 1, 0, 0, 0xc3};
    EXPECT_EQ(infer_at(code, 5, BareCode::Kind::kUnknown, false).basis,
              Recipe::Basis::kFramePointer);
    EXPECT_EQ(infer_at(code, 5, BareCode::Kind::kFunction, false).rule, from(kRsp, 16).rule);
}

TEST(BareCode, FindsAReturnAddressThatWasMovedBelowMoreArguments) {
    // pop rax; push rbx; push rax; push rbp; mov rbp, rsp; nop; ud2
    const Buffer code{0x58, 0x53, 0x50, 0x55, 0x48, 0x89, 0xe5, 0x90, 0x0f, 0x0b};
    EXPECT_EQ(infer_at(code, 7, BareCode::Kind::kFunction).rule, Amd64::frame_pointer().rule);
}

TEST(BareCode, KnowsNoFrameWhoseSizeVaries) {
    // 1: push rax; dec edi; jnz 1b; jmp rsi
    const Buffer code{0x50, 0xff, 0xcf, 0x75, 0xfb, 0xff, 0xe6};
    EXPECT_EQ(infer_at(code, 5, BareCode::Kind::kFunction).basis, Recipe::Basis::kFramePointer);
}

TEST_F(Walker, SaysWhenASignalHandlersCallersAreOnAnotherStack) {
    functions[1] = from(kRsp, 8);
    functions[2] = Amd64::signal_return();
    std::vector<uint64_t> words(24, 0);
    words[0] = 0x210;
    // The interrupted rsp and rip in the ucontext_t.
    words[21] = 0x7000'0000;
    words[22] = 0x100;
    EXPECT_THAT(run(0x100, words), gives(WalkEnd::kOtherStack, 0x100, 0x210, 0x100));
}

}  // namespace
}  // namespace sonde::test
