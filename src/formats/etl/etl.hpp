#pragma once

#include "base/stream.hpp"
#include "profile/builder.hpp"

/// Reads the logs of Event Tracing for Windows, on any system.
namespace sonde::formats::etl {

struct Options {
    /// Bits of trace::View.
    uint32_t views = 0;
    bool marks_switches = false;
    /// That of its binaries. By default x86 of the log's width.
    object::Cpu cpu = object::Cpu::kUnknown;
    /// A second log of the same time, as of user-mode providers. May be null.
    Input* user_log = nullptr;
};

bool recognizes(std::string_view head);

Result<profile::RawProfile> read(Input& input, const Options& options);

}  // namespace sonde::formats::etl
