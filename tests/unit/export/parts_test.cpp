#include <fstream>

#include "../stacks.hpp"
#include "../support.hpp"
#include "export/credentials.hpp"
#include "export/split.hpp"
#include "formats/collapsed/collapsed.hpp"
#include "formats/pprof/pprof.hpp"
#include "os/files/file.hpp"
#include "profile/costs.hpp"

namespace sonde::test::parts {
namespace {

profile::Profile content_of(const exporter::OpenedPart& part) {
    MemoryInput input(part.plain);
    return must(formats::read_pprof(input));
}

TEST(Parts, EachFitsAndHasItsOwnTimeAndTogetherTheyHoldEverySample) {
    // The names grow, so equal shares of the stacks differ in size.
    std::string text;
    for (size_t i = 1; i <= 600; i++) text += format("main;{}{} {}\n", std::string(i, 'f'), i, i);
    MemoryInput input(as_bytes(text));
    profile::Profile whole = must(formats::read_collapsed(input));
    whole.recording.losses[0] = 9;
    exporter::Options options;
    options.part_size = exporter::kSmallestPart;

    std::vector<exporter::Part> parts = must(split(whole, options));
    int64_t total = 0;
    uint64_t lost = 0;
    std::set<Nanoseconds> times;
    for (const exporter::Part& part : parts) {
        exporter::OpenedPart opened = must(exporter::open_part(part.bytes));
        EXPECT_LE(opened.plain.size(), options.part_size);
        times.insert(opened.series.time / kMillisecond);
        profile::Profile content = content_of(opened);
        total += thread_weight(content.threads.at(0), 0);
        lost += content.recording.losses[0];
    }
    EXPECT_EQ(total, 600 * 601 / 2);
    EXPECT_EQ(lost, 9U);
    EXPECT_EQ(times.size(), parts.size());
    EXPECT_LE(parts.size(), 2 * text.size() / options.part_size);
}

TEST(Parts, OneOfTheFirstReleaseCanBeWrittenAgain) {
    File file = must(File::open(SONDE_SAMPLES "/part-v1.pb.gz"));
    exporter::OpenedPart old = must(exporter::open_part(must(read_up_to(file, kMiB))));
    std::vector<exporter::Part> late = must(redate_as_late(old, 5 * kSecond));
    ASSERT_EQ(late.size(), 1U);
    exporter::OpenedPart renewed = must(exporter::open_part(late[0].bytes));
    EXPECT_EQ(renewed.series.time, 5 * kSecond);
    EXPECT_EQ(renewed.series.labels["service_name"], "shop_late");
    EXPECT_EQ(renewed.series.labels["zone"], "eu");
    EXPECT_EQ(stacks_of(content_of(renewed)), stacks_of(content_of(old)));
    EXPECT_EQ(content_of(renewed).threads.at(0).samples.values,
              content_of(old).threads.at(0).samples.values);
}

// The first two are RFC 7617's examples. Together they have each length of padding.
TEST(Credentials, AUserAndPasswordAreEncodedForBasicAuthentication) {
    TemporaryFolder folder;
    for (auto [pair, encoded] : {std::pair("Aladdin:open sesame", "QWxhZGRpbjpvcGVuIHNlc2FtZQ=="),
                                 {"test:123\xc2\xa3", "dGVzdDoxMjPCow=="},
                                 {"a:b", "YTpi"},
                                 {"ab:cd", "YWI6Y2Q="}}) {
        std::ofstream(folder.path + "/secret") << pair;
        EXPECT_EQ(must(exporter::Credentials::read(folder.path + "/secret")).header(),
                  format("Basic {}", encoded));
    }
}

}  // namespace
}  // namespace sonde::test::parts
