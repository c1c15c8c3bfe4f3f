#pragma once

#include "base/feedback.hpp"
#include "debuginfo/options.hpp"
#include "formats/catalog/catalog.hpp"

namespace sonde::record {

/// What `record` would have been told, for another tool's raw trace.
struct ImportOptions {
    /// Bits of trace::View.
    uint32_t views = 0;
    bool marks_switches = false;
    /// These are for ETW's logs.
    journal::Cpu cpu = journal::Cpu::kUnknown;
    std::string user_log;
};

/// Reads a file of any supported format, and names its addresses. Errors name the file.
Result<profile::Profile> load_profile(const std::string& path, debuginfo::Options options,
                                      const ImportOptions& import, Feedback& feedback);

/// Reads a file with progress reports, without symbolizing it.
Result<formats::Loaded> load_file(Input& file, const std::string& path, uint64_t size,
                                  Feedback& feedback,
                                  std::span<const formats::TraceReader> traces = {});

}  // namespace sonde::record
