#pragma once

#include <linux/perf_event.h>

#include <array>
#include <optional>
#include <variant>

#include "sonde/perf/split_bytes.hpp"

/// Typed views of the records in perf_event_open(2). They point into the ring, copy nothing, and
/// are valid until the record is consumed.
namespace sonde::perf {

/// The attributes that decide how an event's records are laid out.
struct Layout {
    uint64_t sample_type = 0;
    uint64_t read_format = 0;
    uint64_t branch_sample_type = 0;
    uint64_t user_registers = 0;
    bool sample_id_all = false;

    static Layout of(const perf_event_attr& attributes) noexcept;
};

/// One record, header included.
struct Record {
    perf_event_header header{};
    SplitBytes bytes;
};

/// Fields that the layout leaves out are zero or empty.
struct Sample {
    uint64_t ip = 0;
    uint32_t pid = 0;
    uint32_t tid = 0;
    uint64_t time = 0;
    uint64_t address = 0;
    uint64_t id = 0;
    uint64_t stream_id = 0;
    uint32_t cpu = 0;
    uint64_t period = 0;
    bool in_kernel = false;
    /// 64-bit words, leaf first, with PERF_CONTEXT_* markers among them.
    SplitBytes callchain;
    /// A PERF_SAMPLE_REGS_ABI_* value.
    uint64_t user_abi = 0;
    /// One 64-bit word for each bit of Layout::user_registers, lowest first.
    SplitBytes user_registers;
    /// The part of the copy that the kernel could fill.
    SplitBytes user_stack;
};

/// PERF_RECORD_MMAP or PERF_RECORD_MMAP2.
struct Mapping {
    uint32_t pid = 0;
    uint32_t tid = 0;
    uint64_t start = 0;
    uint64_t size = 0;
    uint64_t file_offset = 0;
    bool executable = false;
    /// The kernel gives a build id or an inode, never both.
    SplitBytes build_id;
    uint64_t inode = 0;
    SplitBytes path;
};

/// PERF_RECORD_COMM.
struct Name {
    uint32_t pid = 0;
    uint32_t tid = 0;
    bool by_exec = false;
    SplitBytes name;
};

struct Task {
    uint32_t pid = 0;
    uint32_t parent_pid = 0;
    uint32_t tid = 0;
    uint32_t parent_tid = 0;
    uint64_t time = 0;
};
struct Fork : Task {};
struct Exit : Task {};

/// PERF_RECORD_LOST: the ring was full.
struct Lost {
    uint64_t count = 0;
};
/// PERF_RECORD_LOST_SAMPLES: the hardware or the driver dropped them.
struct LostSamples {
    uint64_t count = 0;
};
/// PERF_RECORD_THROTTLE or PERF_RECORD_UNTHROTTLE.
struct Throttle {
    bool stopped = false;
    uint64_t time = 0;
};

/// PERF_RECORD_SWITCH or PERF_RECORD_SWITCH_CPU_WIDE. `origin_of` gives the thread.
struct Switch {
    bool out = false;
    /// It left the CPU although it could have run on.
    bool preempted = false;
};

/// A type that this library does not decode.
struct Unknown {};
/// A record too short for its layout.
struct Malformed {};

using Decoded = std::variant<Unknown, Malformed, Sample, Mapping, Name, Fork, Exit, Lost,
                             LostSamples, Throttle, Switch>;

/// Safe on any bytes. Does not allocate.
Decoded decode(const Record& record, const Layout& layout) noexcept;

/// The thread that was running, and the event that wrote the record. Zero where the layout has
/// none.
struct Origin {
    uint32_t pid = 0;
    uint32_t tid = 0;
    uint64_t id = 0;
};
Origin origin_of(const Record& record, const Layout& layout) noexcept;

/// The record's time without decoding the rest; 0 if the layout has none.
uint64_t time_of(const Record& record, const Layout& layout) noexcept;

}  // namespace sonde::perf
