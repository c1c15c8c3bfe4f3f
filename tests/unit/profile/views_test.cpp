#include "profile/views.hpp"

#include "support.hpp"

namespace sonde::test::views {
namespace {

TEST(Views, ACpuWithAMarkerAndNoSampleHasATrack) {
    profile::Profile whole;
    whole.processes.emplace_back();
    whole.threads.push_back({.markers = {{.start = 1, .end = 2, .cpu = 3}}});
    profile::apply_views(whole, raw(journal::View::kPerCpuThreads));
    ASSERT_EQ(whole.cpu_tracks.size(), 1U);
    EXPECT_EQ(whole.cpu_tracks[0].name, "CPU 3");
    EXPECT_EQ(whole.cpu_tracks[0].markers.size(), 1U);
}

}  // namespace
}  // namespace sonde::test::views
