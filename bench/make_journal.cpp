// Writes a seeded journal, with symbols, to standard output. Usage: make_journal SAMPLES
// It has 20,000 functions with 5 addresses each. Stacks are 10 to 60 frames deep, and one sample in
// ten has a new one, which differs from the one before in its last 10 frames on average.
#include <random>

#include "journal/journal.hpp"
#include "os/files/file.hpp"
#include "profile/symbol_set.hpp"
#include "tracking/tracker.hpp"

namespace {

using namespace sonde;

constexpr uint64_t kAddresses = 100'000;
constexpr uint64_t kFunctionSize = 5;
constexpr uint32_t kThreads = 8;

Buffer make_symbols() {
    profile::SymbolSet set;
    for (uint64_t address = 0; address < kAddresses; address++) {
        uint64_t function = address / kFunctionSize;
        Index name = set.strings.intern(format(
            "app::Component{}::method_{}(std::vector<int> const&)", function / 20, function));
        Index file = set.strings.intern(format("/src/app/component{}.cpp", function / 20));
        set.entries[address] = {{ImageAddress{function * kFunctionSize}, kFunctionSize},
                                {{name, file, file, static_cast<uint32_t>(address % 100 + 1)}}};
    }
    return set.encode();
}

void begin_segment(journal::EventSink& journal) {
    journal.write(journal::RecordingEvent{.interval = kMillisecond});
    journal.write(journal::ProcessEvent{0, 1, "app"});
    for (uint32_t id = 0; id < kThreads; id++)
        journal.write(journal::ThreadEvent{id, 0, id + 1, "app"});
    journal.write(journal::ModuleEvent{.path = "/src/app/app"});
}

Result<> write_journal(uint64_t samples) {
    SONDE_ASSIGN(File out, File::standard_output());
    journal::JournalWriter journal(out);

    std::mt19937_64 random(1);
    tracking::StackInterner interner;
    std::vector<journal::FrameEvent> frames;
    std::vector<Index> stacks;
    for (uint64_t i = 0; i < samples; i++) {
        if (i % 10 == 0) {
            if (i == 0 || interner.size() >= tracking::Tracker::kSegmentRows) {
                begin_segment(journal);
                interner = {};
                stacks.clear();
            }
            frames.resize(frames.size() - std::min<size_t>(frames.size(), random() % 20 + 1));
            size_t depth = std::clamp<size_t>(frames.size() + random() % 20 + 1, 10, 60);
            while (frames.size() < depth) frames.push_back({.value = random() % kAddresses});
            stacks.push_back(interner.intern(frames, journal));
        }
        Index stack = i % 10 == 0 ? stacks.back() : stacks[random() % stacks.size()];
        auto time = static_cast<Nanoseconds>(i / kThreads * kMillisecond + random() % 50'000);
        journal.write(
            journal::SampleEvent{static_cast<uint32_t>(i % kThreads), time, stack, kMillisecond});
    }
    journal.write(journal::SymbolsEvent{0, make_symbols()});
    journal.write(journal::EndEvent{});
    return journal.flush();
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): running out of memory may end it.
int main(int argc, char** argv) {
    auto samples = argc == 2 ? parse_number(argv[1]) : std::nullopt;
    return samples && write_journal(*samples) ? 0 : 1;
}
