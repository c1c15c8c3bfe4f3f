#pragma once

#include "base/stream.hpp"
#include "profile/profile.hpp"

/// The Firefox Profiler's processed format. docs/reports.md lists what Sonde adds to it.
namespace sonde::formats {

constexpr int kFirefoxVersion = 70;
constexpr int kOldestFirefoxVersion = 49;

/// In the order of profile::Category. Each of the profile's languages follows as one more.
struct FirefoxCategory {
    std::string_view name;
    std::string_view color;
};
constexpr std::array<FirefoxCategory, raw(profile::Category::kScript)> kFirefoxCategories{
    {{"Other", "grey"},
     {"User", "yellow"},
     {"Kernel", "orange"},
     {"JIT", "green"},
     {"Waiting", "blue"}}};

Result<> write_firefox(const profile::Profile& profile, Index metric, Output& output);
Result<profile::Profile> read_firefox(Input& input);

}  // namespace sonde::formats
