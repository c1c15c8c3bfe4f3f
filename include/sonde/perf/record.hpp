#pragma once

#include <linux/perf_event.h>

#include <optional>
#include <variant>

#include "sonde/perf/reading.hpp"

/// Typed views of the records in perf_event_open(2). They point into the ring, copy nothing, and
/// are valid as long as their Record is. Text ends before its NUL.
namespace sonde::perf {

/// The attributes that decide how an event's records are laid out.
struct Layout {
    uint64_t sample_type = 0;
    uint64_t read_format = 0;
    uint64_t branch_sample_type = 0;
    uint64_t user_registers = 0;
    bool sample_id_all = false;
    uint64_t interrupt_registers = 0;

    static Layout of(const perf_event_attr& attributes) noexcept;
};

/// One record, header included.
struct Record {
    perf_event_header header{};
    SplitBytes bytes;
};

/// The machine's registers. asm/perf_regs.h has their numbers.
struct Registers {
    /// A PERF_SAMPLE_REGS_ABI_* value. With NONE, as for a kernel thread, there are no values.
    uint64_t abi = PERF_SAMPLE_REGS_ABI_NONE;
    uint64_t mask = 0;
    /// One for each bit of the mask, lowest first.
    SplitArray<uint64_t> values;

    /// Nothing if that register was not sampled.
    std::optional<uint64_t> get(unsigned number) const noexcept;
};

/// PERF_RECORD_SAMPLE. Fields that the layout leaves out are zero or empty.
struct Sample {
    // Without it GCC clears the whole with a string instruction, which takes longer than decoding.
    Sample() noexcept {}  // NOLINT(modernize-use-equals-default)

    uint64_t ip = 0;
    uint32_t pid = 0;
    uint32_t tid = 0;
    uint64_t time = 0;
    uint64_t address = 0;
    /// From PERF_SAMPLE_ID or PERF_SAMPLE_IDENTIFIER.
    uint64_t id = 0;
    uint64_t stream_id = 0;
    uint32_t cpu = 0;
    bool in_kernel = false;
    /// `ip` is the very instruction that caused the event.
    bool is_exact = false;
    uint64_t period = 0;
    Readings readings;
    /// Leaf first, with markers among the addresses: those are PERF_CONTEXT_MAX or above.
    SplitArray<uint64_t> callchain;
    SplitBytes raw;
    uint64_t branch_index = 0;
    SplitArray<perf_branch_entry> branches;
    SplitArray<uint64_t> branch_counters;
    Registers user_registers;
    /// The part of the copy that the kernel could fill.
    SplitBytes user_stack;
    /// From PERF_SAMPLE_WEIGHT or PERF_SAMPLE_WEIGHT_STRUCT.
    perf_sample_weight weight{};
    perf_mem_data_src data_source{};
    uint64_t transaction = 0;
    Registers interrupt_registers;
    uint64_t physical_address = 0;
    uint64_t cgroup = 0;
    uint64_t data_page_size = 0;
    uint64_t code_page_size = 0;
    SplitBytes aux;
};

/// PERF_RECORD_MMAP or PERF_RECORD_MMAP2.
struct Mapping {
    uint32_t pid = 0;
    uint32_t tid = 0;
    uint64_t start = 0;
    uint64_t size = 0;
    uint64_t file_offset = 0;
    bool executable = false;
    /// Only MMAP2 has these. It gives a build id or a device and an inode, never both.
    SplitBytes build_id;
    uint32_t major = 0;
    uint32_t minor = 0;
    uint64_t inode = 0;
    uint64_t inode_generation = 0;
    uint32_t protection = 0;
    uint32_t flags = 0;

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
/// PERF_RECORD_FORK.
struct Fork : Task {};
/// PERF_RECORD_EXIT.
struct Exit : Task {};

/// PERF_RECORD_LOST: the ring was full.
struct Lost {
    uint64_t id = 0;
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
    uint64_t id = 0;
    uint64_t stream_id = 0;
};

/// PERF_RECORD_READ.
struct Read {
    uint32_t pid = 0;
    uint32_t tid = 0;
    Readings readings;
};

/// PERF_RECORD_SWITCH or PERF_RECORD_SWITCH_CPU_WIDE. `origin_of` gives the thread.
struct Switch {
    bool out = false;
    /// It left the CPU although it could have run on.
    bool preempted = false;
    /// Only CPU_WIDE has these: the thread that comes next or, if not `out`, that came before.
    uint32_t other_pid = 0;
    uint32_t other_tid = 0;
};

/// PERF_RECORD_AUX.
struct Aux {
    uint64_t offset = 0;
    uint64_t size = 0;
    uint64_t flags = 0;
};
/// PERF_RECORD_AUX_OUTPUT_HW_ID.
struct AuxHardwareId {
    uint64_t id = 0;
};
/// PERF_RECORD_ITRACE_START.
struct TraceStart {
    uint32_t pid = 0;
    uint32_t tid = 0;
};

/// PERF_RECORD_NAMESPACES.
struct Namespaces {
    uint32_t pid = 0;
    uint32_t tid = 0;
    /// By NET_NS_INDEX and its like.
    SplitArray<perf_ns_link_info> links;
};
/// PERF_RECORD_CGROUP.
struct Cgroup {
    uint64_t id = 0;
    SplitBytes path;
};

/// PERF_RECORD_KSYMBOL.
struct KernelSymbol {
    uint64_t address = 0;
    uint32_t size = 0;
    uint16_t type = 0;
    uint16_t flags = 0;
    SplitBytes name;
};
/// PERF_RECORD_BPF_EVENT.
struct BpfProgram {
    uint16_t type = 0;
    uint16_t flags = 0;
    uint32_t id = 0;
    SplitBytes tag;
};
/// PERF_RECORD_TEXT_POKE.
struct TextPoke {
    uint64_t address = 0;
    SplitBytes old_bytes;
    SplitBytes new_bytes;
};

/// PERF_RECORD_CALLCHAIN_DEFERRED: the user's part of the call chains that end in `cookie`.
struct DeferredCallchain {
    uint64_t cookie = 0;
    SplitArray<uint64_t> callchain;
};

/// A type that this library does not decode. The Record still has its bytes.
struct Unknown {};
/// A record too short for its layout.
struct Malformed {};

/// Later versions may add types at the end, so give a visitor a case for all others.
using Decoded =
    std::variant<Unknown, Malformed, Sample, Mapping, Name, Fork, Exit, Lost, LostSamples, Throttle,
                 Switch, Read, Aux, AuxHardwareId, TraceStart, Namespaces, Cgroup, KernelSymbol,
                 BpfProgram, TextPoke, DeferredCallchain>;

/// Safe on any bytes. Signal-safe.
Decoded decode(const Record& record, const Layout& layout) noexcept;

/// A record's `sample_id`: the thread that was running, and the event that wrote the record. Zero
/// where the layout has none.
struct Origin {
    uint32_t pid = 0;
    uint32_t tid = 0;
    uint64_t time = 0;
    uint64_t id = 0;
    uint64_t stream_id = 0;
    uint32_t cpu = 0;
};
Origin origin_of(const Record& record, const Layout& layout) noexcept;

/// The record's time without decoding the rest; 0 if the layout has none.
uint64_t time_of(const Record& record, const Layout& layout) noexcept;

}  // namespace sonde::perf
