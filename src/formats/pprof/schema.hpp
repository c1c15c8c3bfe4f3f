#pragma once

#include <array>
#include <cstdint>
#include <string_view>

/// The field numbers of profile.proto, and the names that go into its strings.
namespace sonde::formats::pprof {

enum class ProfileField : uint32_t {
    kSampleType = 1,
    kSample = 2,
    kMapping = 3,
    kLocation = 4,
    kFunction = 5,
    kString = 6,
    kTime = 9,
    kDuration = 10,
    kPeriodType = 11,
    kPeriod = 12,
    kComment = 13,
    kDefaultSampleType = 14,
    kDocumentation = 15,
};
enum class ValueTypeField : uint32_t { kType = 1, kUnit = 2 };
enum class SampleField : uint32_t { kLocation = 1, kValue = 2, kLabel = 3 };
enum class LabelField : uint32_t { kKey = 1, kText = 2, kNumber = 3 };
enum class MappingField : uint32_t {
    kId = 1,
    kStart = 2,
    kLimit = 3,
    kOffset = 4,
    kFile = 5,
    kBuildId = 6,
    kHasFunctions = 7,
    kHasFiles = 8,
    kHasLines = 9,
    kHasInlineFrames = 10,
};
enum class LocationField : uint32_t { kId = 1, kMapping = 2, kAddress = 3, kLine = 4 };
enum class LineField : uint32_t { kFunction = 1, kLine = 2 };
enum class FunctionField : uint32_t { kId = 1, kName = 2, kSystemName = 3, kFile = 4 };

/// The labels that say whose a sample is, as OpenTelemetry names them.
constexpr std::string_view kPidLabel = "process.pid";
constexpr std::string_view kProcessLabel = "process.executable.name";
constexpr std::string_view kTidLabel = "thread.id";
constexpr std::string_view kThreadLabel = "thread.name";

/// The sample type that counts samples, and is no metric unless it is the only one.
constexpr std::string_view kSampleCount = "samples";

/// Sonde's name for a metric, and pprof's. The first four are Go's, in its order.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kMetricNames{
    {{"alloc-objects", "alloc_objects"},
     {"alloc-bytes", "alloc_space"},
     {"live-objects", "inuse_objects"},
     {"live-bytes", "inuse_space"},
     {"peak-bytes", "peak_space"}}};
/// The type of a heap profile's period.
constexpr std::string_view kHeapPeriod = "space";

/// Sonde lays its libraries out this far apart, so that the low bits are an image address.
constexpr uint64_t kLibrarySpacing = uint64_t{1} << 32;

}  // namespace sonde::formats::pprof
