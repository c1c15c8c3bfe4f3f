#include "import/perf_data/header.hpp"

#include <algorithm>
#include <bit>

#include "base/arguments.hpp"
#include "base/byte_reader.hpp"
#include "unwind/arch.hpp"

namespace sonde::perf_data {
namespace {

enum Feature : uint8_t {
    kBuildIds = 2,
    kHost = 3,
    kRelease = 4,
    kMachine = 6,
    kCommandLine = 11,
    kEventNames = 12,
    kFolderLayout = 24,
    kClock = 29,
};
constexpr std::array kWantedFeatures{kBuildIds,    kHost,       kRelease, kMachine,
                                     kCommandLine, kEventNames, kClock};

struct Section {
    uint64_t offset;
    uint64_t size;
};

struct FileHeader {
    std::array<char, 8> magic;
    uint64_t size;
    uint64_t entry_size;
    Section attributes;
    Section data;
    Section unused;
    std::array<uint64_t, 4> features;
};

std::string before_nul(Bytes bytes) {
    std::string_view text = as_text(bytes);
    return std::string(take_until(text, '\0'));
}

std::string read_text(ByteReader& reader) {
    return before_nul(reader.take(reader.read<uint32_t>()));
}

/// Reads sections, up to a limit on all of them together.
class Sections {
public:
    Sections(const File& file, uint64_t file_size) : file_(file), file_size_(file_size) {}

    bool holds(Section section) const {
        return section.offset <= file_size_ && section.size <= file_size_ - section.offset;
    }
    Result<Buffer> read(Section section) {
        if (!holds(section)) return fail("it is truncated or damaged within its header");
        if (section.size > quota_)
            return fail("its header is over {}", size_text(Header::kMaxSectionSize));
        quota_ -= section.size;
        Buffer bytes(section.size);
        SONDE_TRY(file_.read_at(FileOffset{section.offset}, bytes));
        return bytes;
    }

private:
    const File& file_;
    uint64_t file_size_;
    uint64_t quota_ = Header::kMaxSectionSize;
};

}  // namespace

Result<Header::Data> Header::read_file(const File& file, uint64_t file_size) {
    Sections sections(file, file_size);
    SONDE_ASSIGN(Buffer start, sections.read({0, sizeof(FileHeader)}));
    auto header = ByteReader(start).read<FileHeader>();
    if (header.size < sizeof header || header.entry_size < PERF_ATTR_SIZE_VER0 + sizeof(Section))
        return fail("its header is damaged");
    uint64_t features = header.features[0];
    is_folder = (features >> kFolderLayout & 1) != 0;
    SONDE_ASSIGN(Buffer table, sections.read(header.attributes));
    for (ByteReader entries(table); entries.remaining() >= header.entry_size;) {
        Bytes attributes = entries.take(header.entry_size - sizeof(Section));
        SONDE_ASSIGN(Buffer ids, sections.read(entries.read<Section>()));
        SONDE_TRY(add_event(attributes, ids));
    }
    // perf fills in the size as it exits.
    if (header.data.size == 0 || !sections.holds(header.data))
        return Data{std::min(header.data.offset, file_size), file_size, true};
    Data data{header.data.offset, header.data.offset + header.data.size};
    // A section for each feature follows, in the order of their bits.
    for (Feature feature : kWantedFeatures) {
        if ((features >> feature & 1) == 0) continue;
        auto earlier =
            static_cast<uint64_t>(std::popcount(features & ((uint64_t{1} << feature) - 1)));
        auto entry = sections.read({data.end + earlier * sizeof(Section), sizeof(Section)});
        auto content = entry ? sections.read(ByteReader(*entry).read<Section>()) : entry;
        data.is_cut = data.is_cut || !content;
        if (content) add_feature(feature, *content);
    }
    return data;
}

Result<> Header::take(const perf_event_header& header, Bytes body) {
    constexpr uint64_t kNameUpdate = 2;
    ByteReader reader(body);
    auto type = static_cast<OwnRecord>(header.type);
    if (type == OwnRecord::kAttributes) {
        auto size = ByteReader(body).read<std::array<uint32_t, 2>>()[1];
        Bytes attributes = reader.take(std::max<uint32_t>(size, PERF_ATTR_SIZE_VER0));
        if (!reader.ok()) return fail("the description of an event is damaged");
        return add_event(attributes, reader.take(reader.remaining()));
    }
    if (type == OwnRecord::kBuildId) add_build_id(header, body);
    auto kind = reader.read<uint64_t>();
    if (type == OwnRecord::kFeature) add_feature(kind, reader.take(reader.remaining()));
    if (type == OwnRecord::kEventUpdate && kind == kNameUpdate) {
        if (Index event = event_with(reader.read<uint64_t>()); event != kNone)
            events[event].name = before_nul(reader.take(reader.remaining()));
    }
    return {};
}

Result<> Header::add_event(Bytes attributes, Bytes ids) {
    if (events.size() == kMaxEvents) return fail("it has over {} events", with_commas(kMaxEvents));
    for (ByteReader reader(ids); reader.remaining() >= sizeof(uint64_t);)
        by_id_[reader.read<uint64_t>()] = next_index(events);
    Event& event = events.emplace_back();
    std::memcpy(&event.attributes, attributes.data(),
                std::min(attributes.size(), sizeof event.attributes));
    event.layout = perf::Layout::of(event.attributes);
    return {};
}

void Header::add_feature(uint64_t feature, Bytes content) {
    ByteReader reader(content);
    if (feature == kHost) host = read_text(reader);
    if (feature == kRelease) release = read_text(reader);
    if (feature == kMachine) machine = read_text(reader);
    if (feature == kCommandLine) add_command(content);
    if (feature == kEventNames) add_names(content);
    if (feature == kClock) {
        // A version and the clock's id, then one moment by both clocks.
        auto words = reader.read<std::array<uint64_t, 3>>();
        if (words[1] >= words[2])
            clock_offset =
                static_cast<Nanoseconds>(std::min(words[1] - words[2], uint64_t{1} << 62));
    }
    while (feature == kBuildIds && !reader.done()) {
        auto header = reader.read<perf_event_header>();
        add_build_id(header, reader.take(header.size - sizeof header));
    }
}

void Header::add_build_id(const perf_event_header& header, Bytes body) {
    constexpr uint16_t kHasSize = 1U << 15;
    constexpr size_t kLongest = 20;
    uint16_t mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    ByteReader reader(body);
    reader.read<uint32_t>();  // The pid of a guest.
    Bytes field = reader.take(kLongest + 4);
    if (!reader.ok() || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
        mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    Bytes id = field.first(
        (header.misc & kHasSize) != 0 ? std::min<size_t>(field[kLongest], kLongest) : kLongest);
    // Before there was a size, shorter ids were padded.
    while ((header.misc & kHasSize) == 0 && id.size() > 8 &&
           ByteReader(id.last(4)).read<uint32_t>() == 0)
        id = id.first(id.size() - 4);
    std::string path = before_nul(reader.take(reader.remaining()));
    // It has the path of vmlinux if perf has found one.
    if (mode == PERF_RECORD_MISC_KERNEL && base_name(path).starts_with("vmlinux"))
        path = kKernelPath;
    build_ids_[path].assign(id.begin(), id.end());
}

void Header::add_names(Bytes content) {
    ByteReader reader(content);
    auto count = reader.read<uint32_t>();
    auto attributes_size = reader.read<uint32_t>();
    for (size_t i = 0; i < std::min<size_t>(count, events.size()); i++) {
        reader.take(attributes_size);
        uint64_t ids = reader.read<uint32_t>();
        events[i].name = read_text(reader);
        reader.take(ids * sizeof(uint64_t));
    }
}

void Header::add_command(Bytes content) {
    constexpr size_t kMostWords = 1000;
    ByteReader reader(content);
    std::vector<std::string> words(std::min<size_t>(reader.read<uint32_t>(), kMostWords));
    for (std::string& word : words) word = read_text(reader);
    if (!reader.ok() || words.empty()) return;
    // Without "--", only perf's own parser knows which word is the program and which an argument.
    auto dashes = std::ranges::find(words, "--");
    if (dashes != words.end()) command = shown_command({dashes + 1, words.end()});
}

Index Header::event_with(uint64_t id) const {
    auto found = by_id_.find(id);
    return found != by_id_.end() ? found->second : kNone;
}

Index Header::event_of(const perf::Record& record) const {
    if (events.size() <= 1) return events.empty() ? kNone : 0;
    // perf sees to it that all events have the id in one place. Records that it makes up have 0.
    uint64_t id = perf::origin_of(record, events[0].layout).id;
    Index event = id != 0 ? event_with(id) : 0;
    return event == kNone && record.header.type != PERF_RECORD_SAMPLE ? 0 : event;
}

Buffer Header::build_id_of(const std::string& path) const {
    auto found = build_ids_.find(path);
    return found != build_ids_.end() ? found->second : Buffer();
}

journal::Cpu cpu_of(const Header& header) {
    if (header.machine.empty()) return unwind::kNativeCpu;
    return header.machine == "x86_64"    ? journal::Cpu::kAmd64
           : header.machine == "aarch64" ? journal::Cpu::kArm64
                                         : journal::Cpu::kUnknown;
}

}  // namespace sonde::perf_data
