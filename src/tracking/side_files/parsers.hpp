#pragma once

#include <functional>
#include <utility>

#include "base/error.hpp"
#include "journal/events.hpp"

/// The files through which a program tells a profiler about its JIT code and its markers. They may
/// be hostile, and are read as they grow: each parser returns how many bytes it has used, and gets
/// the rest again with what follows.
namespace sonde::side_files {

/// Longer names are cut to this.
constexpr size_t kMaxName = 4 * kKiB;
constexpr size_t kMaxRecord = 64 * kMiB;

using TakeCode = std::function<void(journal::CodeEvent)>;

/// Lines of "START SIZE NAME", in hexadecimal. Other lines are skipped. It sets no times.
size_t parse_perf_map(std::string_view text, const TakeCode& take);

/// Lines of "START END NAME", in nanoseconds on the monotonic clock.
size_t parse_markers(std::string_view text, const std::function<void(journal::MarkerEvent)>& take);

/// How many lines of `text` are not blank. Those that a parser does not take are malformed.
uint64_t count_entries(std::string_view text);
/// The warning for such lines.
constexpr std::string_view kNotCodeLine = "not of the form START SIZE NAME";

/// perf's jitdump format. Times are 0 where the file does not use the monotonic clock.
class Jitdump {
public:
    Result<size_t> parse(Bytes bytes, const TakeCode& take);
    /// How many records were too short for their fields, since the last call.
    uint64_t take_malformed() { return std::exchange(malformed_, 0); }

private:
    Result<size_t> parse_header(Bytes bytes);
    void read_lines(Bytes body);

    uint64_t malformed_ = 0;
    bool has_header_ = false;
    bool has_times_ = false;
    /// V8 and LLVM give each line's address as it will be in the ELF file that `perf inject` makes.
    /// Nothing until the file has shown whether it does.
    std::optional<uint64_t> line_shift_;
    /// For the code that is loaded next.
    Address lines_of_ = 0;
    Buffer lines_;
};

}  // namespace sonde::side_files
