#pragma once

#include <array>

#include "base/units.hpp"

/// The kernel's trace. An elevated helper runs it, and gives its log to the recorder over a pipe.
/// Both are the same program. A request is a few numbers, so the helper cannot be made to open,
/// write or run anything of the caller's choosing.
namespace sonde::engines::etw {

/// The first word of the helper's command line. The second is the pipe's secret.
constexpr std::string_view kHelperWord = "etw-helper";
constexpr std::string_view kPipePrefix = R"(\\.\pipe\sonde-)";
constexpr size_t kSecretBytes = 16;

/// Windows counts in these, and takes intervals from the shortest to a second.
constexpr Nanoseconds kIntervalUnit = 100;
constexpr Nanoseconds kShortestInterval = 1221 * kIntervalUnit;
constexpr size_t kMaxProviders = 32;
constexpr size_t kMaxReply = kMiB;
/// Or a quarter of what is free on the disk, if that is less.
constexpr uint64_t kMaxLog = 16 * kGiB;

struct Provider {
    /// A GUID, as it lies in memory.
    std::array<uint8_t, 16> id{};
    uint64_t keywords = 0;
    uint64_t level = 0;
};

struct Request {
    /// kTurn ends the log and begins another. kReadEnded reads the one that it has ended.
    enum class Kind : uint32_t { kStart = 1, kRead, kStop, kTurn, kReadEnded };
    Kind kind{};
    // For kStart.
    uint32_t has_switches = 0;
    Nanoseconds interval = 0;
    uint64_t provider_count = 0;
    std::array<Provider, kMaxProviders> providers{};
    /// For reading: where in the log.
    uint64_t offset = 0;
};

/// `size` bytes follow: a part of the log, or an error's message.
struct Reply {
    uint32_t has_failed = 0;
    uint32_t size = 0;
};

}  // namespace sonde::engines::etw
