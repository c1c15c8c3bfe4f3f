#pragma once

#include "base/hash_map.hpp"
#include "object/elf/elf.hpp"
#include "os/files/file.hpp"
#include "sonde/perf/record.hpp"

namespace sonde::perf_data {

constexpr std::string_view kMagic = "PERFILE2";
constexpr uint64_t kPipeHeaderSize = 16;
constexpr const char* kKernelPath = "[kernel.kallsyms]";

/// The records that perf adds to the kernel's.
enum class OwnRecord : uint32_t {
    kFirst = 64,
    kAttributes = 64,
    kTracingData = 66,
    kBuildId = 67,
    kFinishedRound = 68,
    kAuxTrace = 71,
    kEventUpdate = 78,
    kFeature = 80,
    kCompressed = 81,
    kCompressedAndPadded = 83,
};

/// What perf says about a recording: before and after the records in a file, and among the first
/// records in a pipe.
class Header {
public:
    struct Event {
        perf_event_attr attributes{};
        perf::Layout layout;
        /// Empty if it does not say.
        std::string name;
    };
    /// Where a file's records lie.
    struct Data {
        uint64_t start = 0;
        uint64_t end = 0;
        /// Then all that follows the records is missing too.
        bool is_cut = false;
    };
    static constexpr size_t kMaxEvents = 65536;
    static constexpr uint64_t kMaxSectionSize = 256 * kMiB;

    Result<Data> read_file(const File& file, uint64_t file_size);
    /// Takes one of perf's own records, and passes over those that are not about the header.
    Result<> take(const perf_event_header& header, Bytes body);

    /// The index of the event that wrote a record; kNone if there is none of its id.
    Index event_of(const perf::Record& record) const;
    Index event_with(uint64_t id) const;
    /// Empty if there is none for that path.
    Buffer build_id_of(const std::string& path) const;

    std::vector<Event> events;
    /// Its records go on in data.0, data.1 and so on beside it, one for each CPU.
    bool is_folder = false;
    std::string host;
    std::string release;
    std::string machine;
    /// The profiled command if that can be told, else perf's own.
    std::string command;
    /// Time since 1970 minus that of the records, if it says.
    std::optional<Nanoseconds> clock_offset;

private:
    Result<> add_event(Bytes attributes, Bytes ids);
    void add_feature(uint64_t feature, Bytes content);
    void add_build_id(const perf_event_header& header, Bytes body);
    void add_names(Bytes content);
    void add_command(Bytes content);

    HashMap<uint64_t, Index> by_id_;
    HashMap<std::string, Buffer> build_ids_;
};

/// Unknown for one that cannot be unwound.
journal::Cpu cpu_of(const Header& header);

}  // namespace sonde::perf_data
