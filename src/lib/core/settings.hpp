#pragma once

#include "lib/core/status.hpp"
#include "session/encoding.hpp"
#include "session/series.hpp"

namespace sonde::lib {

/// Indexed by SONDE_ENGINE_ value.
constexpr std::array<std::string_view, 4> kEngineNames{"auto", "perf", "signal", "suspend"};

/// sonde_options, checked and with the defaults filled in.
struct Settings {
    uint32_t engine = SONDE_ENGINE_AUTO;
    double rate = 99;
    bool paused = false;
    bool follows_forks = false;
    /// The absolute pattern, without its ending. Empty for none.
    std::string output;
    session::Encoding encoding;
    /// The common labels, as journal/labels.hpp packs them.
    std::string labels;
    Nanoseconds rotation = 0;
    /// The moment from which periods count; 0 for the start.
    Nanoseconds rotation_origin = 0;
    session::Quota quota;
    /// In percent of the machine; 0 for no limit.
    double cpu_budget = 0;
    /// 0 for no heap samples.
    uint64_t heap_interval = 0;
    bool counts_mappings = false;
    bool samples_cpu = true;
    /// 0 for none.
    int dump_signal = 0;
    /// A warning to put into every file; empty for none.
    std::string warning;
    bool starts_with_program = false;
    /// `sonde record` reads the journal as it grows, and looks the names up itself.
    bool serves_command = false;

    /// Whether one process writes file after file.
    bool has_series() const { return rotation != 0 || dump_signal != 0; }
    static Result<Settings> of(const sonde_options& options);
};

/// The encoding for a path's ending, among the formats that the library writes.
Result<session::Encoding> encoding_of(std::string_view path);
Result<> check_rate(double rate);

}  // namespace sonde::lib
