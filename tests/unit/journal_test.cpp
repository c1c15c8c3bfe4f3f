#include "journal/journal.hpp"

#include "base/byte_writer.hpp"
#include "base/checksum.hpp"
#include "profile/building/builder.hpp"
#include "support.hpp"
#include "tracking/tracker.hpp"

namespace sonde::test {
namespace {

using namespace journal;
using namespace tracking;
using testing::HasSubstr;

template <class Field>
void randomize(Field& field) {
    if constexpr (std::is_class_v<Field>) {
        auto text = *rc::gen::arbitrary<std::string>();
        field.assign(text.begin(), text.end());
    } else {
        field = static_cast<Field>(*rc::gen::arbitrary<uint64_t>());
    }
}

template <size_t... Tags>
journal::Event random_event(std::index_sequence<Tags...> /*tags*/) {
    journal::Event event =
        std::array{journal::Event(std::in_place_index<Tags>)...}[*rc::gen::resize(
            100, rc::gen::inRange<size_t>(0, sizeof...(Tags)))];
    std::visit(
        [](auto& typed) {
            std::apply([](auto&... fields) { (randomize(fields), ...); }, typed.fields(typed));
        },
        event);
    return event;
}

bool same(const journal::Event& a, const journal::Event& b) {
    return a.index() == b.index() &&
           std::visit(
               [&]<class Kind>(const Kind& typed) {
                   return Kind::fields(typed) == Kind::fields(std::get<Kind>(b));
               },
               a);
}

Result<journal::JournalEnd> read(Bytes bytes, journal::EventSink& sink) {
    MemoryInput input(bytes);
    return read_journal(input, sink);
}

Buffer journal_of_chunk(const Buffer& chunk, uint32_t version = 1) {
    Buffer bytes;
    append(bytes, as_bytes("SONDEJNL"));
    for (uint32_t number : {version, static_cast<uint32_t>(chunk.size()), checksum(chunk)})
        append_fixed(bytes, number);
    append(bytes, chunk);
    return bytes;
}

TEST(Journal, GivesBackEveryEventAndAfterAnyDamageEveryEarlierChunk) {
    check_property([] {
        MemoryOutput output;
        journal::JournalWriter writer(output);
        must(writer.flush());
        size_t header_size = output.bytes.size();
        std::vector<journal::Event> written;
        std::map<size_t, size_t> events_within{{header_size, 0}};
        for (bool flush : *rc::gen::nonEmpty<std::vector<bool>>()) {
            writer.write(written.emplace_back(
                random_event(std::make_index_sequence<std::variant_size_v<journal::Event>>())));
            if (!flush) continue;
            must(writer.flush());
            events_within[output.bytes.size()] = written.size();
        }
        must(writer.flush());
        EventLog whole;
        RC_ASSERT(!must(read(output.bytes, whole)).torn);
        RC_ASSERT(std::ranges::equal(whole.events, written, same));

        size_t at = *rc::gen::resize(100, rc::gen::inRange(header_size, output.bytes.size()));
        bool cut = *rc::gen::arbitrary<bool>();
        output.bytes[at] ^= 0x10;
        EventLog part;
        journal::JournalEnd end =
            must(read(Bytes(output.bytes).first(cut ? at : output.bytes.size()), part));
        RC_ASSERT(end.torn || (cut && end.good_bytes == at));
        RC_ASSERT(part.events.size() >= std::prev(events_within.upper_bound(at))->second);
        RC_ASSERT(part.events.size() < written.size());
        RC_ASSERT(
            std::ranges::equal(part.events, std::span(written).first(part.events.size()), same));
    });
}

TEST(Journal, SkipsEventsAndFieldsFromALaterVersion) {
    EventLog log;
    must(read(journal_of_chunk({99, 2, 1, 1, 7, 3, 0, 5, 42}), log));
    ASSERT_EQ(log.events.size(), 1U);
    EXPECT_EQ(log.all<journal::LossEvent>().at(0).count, 5U);
}

TEST(Journal, RefusalsNameTheCause) {
    EventLog log;
    EXPECT_THAT(error_of(read(journal_of_chunk({7, 0}, 2), log)), HasSubstr("version 2"));
    EXPECT_THAT(error_of(read(journal_of_chunk({7, 9, 0}), log)), HasSubstr("malformed event"));
    profile::Builder builder;
    builder.write(journal::RecordingEvent{.interval = 1});
    builder.write(journal::SampleEvent{.thread = 4});
    EXPECT_THAT(error_of(builder.finish()), HasSubstr("thread 4, which was never declared"));
}

TEST(Tracker, EachSegmentStandsAloneAndTogetherTheyGiveOneProfile) {
    EventLog log;
    Tracker tracker(log, {.interval = 1}, 8);
    Moment moment{5'000'000, 5'000'000, 1};
    tracker.exec(moment, "program");
    tracker.map({moment.pid, 0x1000, 0x1000, {}, "/gone/library"}, 1);
    for (Address i = 0; i < 100; i++) {
        std::array<Address, 2> frames{0x1000 + i % 20, 0x1800};
        tracker.sample(tracker.process_for_sample(moment), moment, {.user = frames}, {1}, 0);
    }
    size_t segments = 0;
    for (size_t start = 0; start < log.events.size(); start++) {
        if (!std::holds_alternative<journal::RecordingEvent>(log.events[start])) continue;
        profile::Builder builder;
        for (const journal::Event& event : std::span(log.events).subspan(start))
            builder.write(event);
        profile::RawProfile built = must(builder.finish());
        EXPECT_EQ(built.profile.threads.size(), 1U);
        if (segments++ != 0) continue;
        EXPECT_EQ(built.profile.threads[0].samples.stack.size(), 100U);
        EXPECT_EQ(built.profile.stacks.size(), 21U);
    }
    EXPECT_GT(segments, 10U);
}

TEST(AddressSpace, AgreesWithAMapOfEveryAddress) {
    check_property([] {
        AddressSpace space;
        std::map<Address, uint64_t> expected;
        uint64_t bias = 0;
        for (auto [start, size] : *rc::gen::arbitrary<std::vector<std::pair<uint8_t, uint8_t>>>()) {
            bool unmaps = ++bias % 3 == 0;
            space.map({start, Address{start} + size, bias,
                       unmaps ? nullptr : std::make_shared<Module>()});
            for (Address i = 0; i < size; i++) expected[start + i] = unmaps ? 0 : bias;
        }
        for (Address address = 0; address < 520; address++) {
            const Mapping* found = space.mapping_at(address);
            RC_ASSERT((found != nullptr ? found->bias : 0) == expected[address]);
        }
    });
}

}  // namespace
}  // namespace sonde::test
