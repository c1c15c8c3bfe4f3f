#pragma once

#include <functional>

#include "base/feedback.hpp"
#include "profile/building/builder.hpp"
#include "tracking/module.hpp"

/// Reads what `perf record` writes. tools/perf/Documentation/perf.data-file-format.txt in Linux's
/// source describes it.
namespace sonde::perf_data {

struct Options {
    /// Bits of trace::View.
    uint32_t views = 0;
    bool marks_switches = false;
    /// Gets the binary that has a build id, from `path` or from anywhere else. May be null.
    std::function<Result<object::Elf>(const std::string& path, const Buffer& build_id)> find_binary;
    /// A binary that the file has no build id for is taken from these by its name.
    std::vector<std::string> symbol_folders;
    /// The most bytes of records that wait in memory to be put in order.
    uint64_t backlog_size = 32 * kMiB;
    /// Whether calling perf_event_open is harmless, which reading perf's clock takes. May be null.
    std::function<bool()> may_open_events;
};

struct Imported {
    profile::RawProfile raw_profile;
    std::vector<tracking::HeldFile> held_files;
};

bool recognizes(std::string_view head);

/// `origin` is the file that `input` comes from, or null. Unless it is a regular file that holds
/// just those bytes, the layout for files takes a temporary copy.
Result<Imported> read(Input& input, const File* origin, const Options& options, Feedback& feedback);

}  // namespace sonde::perf_data
