#include "engines/choice.hpp"

#include <gmock/gmock.h>

#include "app/record/engines.hpp"
#include "lib/core/engines.hpp"

namespace sonde::test::engine_choice {
namespace {

using namespace engines;

class IdleEngine final : public engines::Engine {
public:
    void describe(journal::RecordingEvent& /*recording*/) const override {}
    Result<> start(tracking::Tracker& /*tracker*/) override { return {}; }
    Nanoseconds poll(int /*wake*/, Nanoseconds /*timeout*/) override { return kAtOnce; }
    void stop() override {}
    Nanoseconds interval() const override { return 0; }
};

/// The fake kinds tell it of each attempt to open them.
struct Attempts final : Feedback {
    void note(std::string_view /*message*/) override { count++; }
    size_t count = 0;
};

Opened opens(const Request& /*request*/, Feedback& feedback) {
    feedback.note("opened");
    return std::make_unique<IdleEngine>();
}

Opened refuses(const Request& /*request*/, Feedback& feedback) {
    feedback.note("refused");
    return Refusal(Obstacle::kDenied, fail("not here"));
}

/// The most intrusive come first, so that the order of the rows cannot explain an outcome.
std::vector<EngineKind> fake_kinds(const std::vector<std::string_view>& refusing = {}) {
    using enum Scope;
    using enum Measure;
    std::vector<EngineKind> kinds{
        {"harmful", {{kCommand, kProcesses, kCgroup}, {kTime}, {}, Intrusion::kHarmful}},
        {"stops", {{kCommand, kProcesses}, {kTime}, {}, Intrusion::kStops}},
        {"stops", {{kCommand}, {kHeap}, {}, Intrusion::kStops}},
        {"signals",
         {{kCommand}, {kTime, kTimeAndHeap}, {}, Intrusion::kSignals, {Feature::kWaits}}},
        {"quiet", {{kCommand, kProcesses, kSystem}, {kTime, kEvents}, {}, Intrusion::kNone}},
        {"marking", {{kSystem}, {kTime}, {}, Intrusion::kNone, {Feature::kSwitchMarkers}}},
    };
    for (EngineKind& kind : kinds)
        kind.open = std::ranges::count(refusing, kind.name) != 0 ? refuses : opens;
    return kinds;
}

/// Such as "-quiet -signals stops": the rejected kinds, and then the chosen one.
std::string outcome_of(const Choice& choice) {
    std::string text;
    for (const Rejection& rejection : choice.rejected) text += format("-{} ", rejection.kind->name);
    return text + std::string(choice.engine ? choice.kind->name : "none");
}

TEST(EngineChoice, TakesTheLeastIntrusiveKindThatFitsAndOpens) {
    struct Case {
        const char* rule;
        Request request;
        std::vector<std::string_view> refusing;
        const char* outcome;
    };
    const std::vector<Case> cases{
        {"the least intrusive", {}, {}, "quiet"},
        {"then the next", {}, {"quiet"}, "-quiet signals"},
        {"and the next", {}, {"quiet", "signals"}, "-quiet -signals stops"},
        {"never the harmful one", {}, {"quiet", "signals", "stops"}, "-quiet -signals -stops none"},
        {"not even if it alone fits", {.scope = Scope::kCgroup}, {}, "none"},
        {"unless it is named", {.engine = "harmful"}, {}, "harmful"},
        {"a named kind has no fallback", {.engine = "signals"}, {"signals"}, "-signals none"},
        {"a named kind must fit", {.engine = "signals", .scope = Scope::kProcesses}, {}, "none"},
        {"an unknown name", {.engine = "magic"}, {}, "none"},
        {"the scope filters", {.scope = Scope::kProcesses}, {"quiet"}, "-quiet stops"},
        {"the measure filters", {.measure = Measure::kTimeAndHeap}, {}, "signals"},
        {"events have no fallback", {.measure = Measure::kEvents}, {"quiet"}, "-quiet none"},
        {"of two rows with one name, only the one that fits",
         {.engine = "stops", .measure = Measure::kHeap},
         {"stops"},
         "-stops none"},
        {"a wish does not outweigh intrusion", {.wanted_features = {Feature::kWaits}}, {}, "quiet"},
        {"a wish settles a tie",
         {.scope = Scope::kSystem, .wanted_features = {Feature::kSwitchMarkers}},
         {},
         "marking"},
        {"an unmet wish rules nothing out",
         {.scope = Scope::kSystem, .wanted_features = {Feature::kSwitchMarkers}},
         {"marking"},
         "-marking quiet"},
    };
    for (const Case& row : cases) {
        SCOPED_TRACE(row.rule);
        std::vector<EngineKind> kinds = fake_kinds(row.refusing);
        Attempts attempts;
        Choice choice = choose_engine(kinds, row.request, attempts);
        EXPECT_EQ(outcome_of(choice), row.outcome);
        EXPECT_EQ(attempts.count, choice.rejected.size() + (choice.engine ? 1 : 0));
    }
}

TEST(EngineChoice, ARefusalKeepsItsObstacleAndItsSentence) {
    std::vector<EngineKind> kinds = fake_kinds({"quiet"});
    Attempts attempts;
    Choice choice = choose_engine(kinds, {}, attempts);
    ASSERT_EQ(choice.rejected.size(), 1U);
    EXPECT_EQ(choice.rejected[0].refusal.obstacle, Obstacle::kDenied);
    EXPECT_EQ(choice.rejected[0].refusal.error.message, "not here");
}

TEST(EngineChoice, AKindThatFellShortIsNotOpenedAgain) {
    std::vector<EngineKind> kinds = fake_kinds();
    Attempts attempts;
    Choice first = choose_engine(kinds, {}, attempts);
    Choice second = choose_engine(kinds, {}, attempts, {{first.kind, {Obstacle::kFastLabels, {}}}});
    EXPECT_EQ(outcome_of(second), "-quiet signals");
    EXPECT_EQ(second.rejected[0].refusal.obstacle, Obstacle::kFastLabels);
    EXPECT_EQ(attempts.count, 2U);
}

std::string order_of(std::span<const EngineKind> kinds, const Request& request) {
    std::string text;
    for (const EngineKind* kind : candidates(kinds, request))
        text += format("{}{}", text.empty() ? "" : " ", kind->name);
    return text;
}

// As docs/engines.md and docs/library.md give it.
TEST(EngineChoice, LinuxTriesItsEnginesInTheDocumentedOrder) {
    auto command = record::engine_kinds();
    EXPECT_EQ(order_of(command, {}), "bpf perf signal timer");
    EXPECT_EQ(order_of(command, {.scope = Scope::kProcesses}), "bpf perf timer");
    EXPECT_EQ(order_of(command, {.scope = Scope::kCgroup}), "bpf perf timer");
    EXPECT_EQ(order_of(command, {.scope = Scope::kSystem}), "bpf perf");
    EXPECT_EQ(order_of(command, {.measure = Measure::kEvents}), "perf");
    EXPECT_EQ(order_of(command, {.measure = Measure::kTimeAndHeap}), "signal");
    EXPECT_EQ(order_of(command, {.measure = Measure::kHeap}), "signal");
    EXPECT_EQ(order_of(command, {.engine = "suspend"}), "suspend");
    auto library = lib::engine_kinds();
    EXPECT_EQ(order_of(library, {.scope = Scope::kSelf}), "perf signal");
    EXPECT_EQ(order_of(library, {.scope = Scope::kSelf, .measure = Measure::kHeap}), "signal");
}

}  // namespace
}  // namespace sonde::test::engine_choice
