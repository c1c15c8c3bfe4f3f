#include <cerrno>
#include <deque>

#include "base/byte_reader.hpp"
#include "import/perf_data/backlog.hpp"
#include "import/perf_data/replay.hpp"
#include "import/perf_data/splitter.hpp"
#include "os/clock.hpp"

namespace sonde::perf_data {
namespace {

constexpr std::string_view kSwappedMagic = "2ELIFREP";
constexpr std::string_view kFirstMagic = "PERFFILE";

/// Takes a recording's records in the order of the file.
class Reader {
public:
    Reader(Header& header, const Options& options, std::optional<Nanoseconds> written_at,
           Feedback& feedback)
        : header_(header),
          options_(options),
          written_at_(written_at),
          feedback_(feedback),
          backlog_(options.backlog_size) {}

    /// `records` has `size` bytes, or 0 if that is not known. `home` must stay open.
    Result<> read(Input& records, Backlog::Home home, uint64_t size) {
        Splitter splitter;
        unpacker_.reset();
        Splitter::Take take_plain = [&](const perf::Record& record, uint64_t position) {
            return take(record, {home.file, FileOffset{raw(home.offset) + position}}, false);
        };
        auto is_damaged = [&] {
            return splitter.is_damaged() || (unpacker_ && unpacker_->is_damaged());
        };
        for (size_t count = 1; count != 0 && !is_damaged();) {
            if (size != 0) feedback_.progress("reading samples", splitter.position(), size);
            SONDE_ASSIGN(count, records.read(splitter.free_space()));
            SONDE_TRY(splitter.filled(count, take_plain));
        }
        if (is_damaged()) {
            damage_ = format("perf.data is damaged {} byte {}; the rest is dropped",
                             splitter.is_damaged() ? "at" : "before",
                             with_commas(raw(home.offset) + splitter.position()));
        }
        is_cut_ = is_cut_ || !splitter.is_between_records();
        return {};
    }

    /// The files of `perf record --threads`, whose rounds say nothing of each other.
    Result<> read_parts(std::string_view folder) {
        for (size_t number = 0;; number++) {
            auto part = File::open_untrusted(format("{}/data.{}", folder, number));
            if (!part && part.error().code == ENOENT) return {};
            if (!part) return part.error();
            SONDE_ASSIGN(FileStatus status, part->status());
            File& file = parts_.emplace_back(*std::move(part));
            SONDE_TRY(read(file, {&file}, status.size));
        }
    }

    Result<Imported> finish(bool is_cut) {
        if (header_.events.empty())
            return fail("it is truncated or damaged: it describes no event");
        SONDE_TRY(backlog_.finish(deliver_));
        SONDE_ASSIGN(Imported imported, replay().finish());
        profile::Recording& recording = imported.raw_profile.profile.recording;
        if (!damage_.empty()) {
            recording.warn(damage_);
        } else if (is_cut || is_cut_) {
            recording.warn(
                "perf.data is cut short, as when perf is killed or still running, so its last "
                "moments and its build ids may be missing");
        }
        if (strays_ != 0)
            recording.warn(format("skipped {} of no known event", counted(strays_, "record")));
        if (has_trace_)
            recording.warn(
                "its trace of instructions is left out. perf inject --itrace turns that into "
                "samples");
        return imported;
    }

private:
    Replay& replay() {
        if (!replay_) replay_.emplace(header_, options_, backlog_.earliest(), written_at_);
        return *replay_;
    }

    Result<uint64_t> take(const perf::Record& record, Backlog::Home home, bool was_compressed) {
        if (record.header.type >= raw(OwnRecord::kFirst)) return take_own(record, was_compressed);
        Index event = header_.event_of(record);
        if (event == kNone) {
            strays_++;
            return 0;
        }
        const perf::Layout& layout = header_.events[event].layout;
        bool has_time = (layout.sample_type & PERF_SAMPLE_TIME) != 0 &&
                        (layout.sample_id_all || record.header.type == PERF_RECORD_SAMPLE);
        // perf gives impossibly late times to what it sums up at the end.
        uint64_t time = perf::time_of(record, layout);
        if (has_time && time <= profile::kMaxAmount) last_time_ = static_cast<Nanoseconds>(time);
        // Without any times, a sample is likelier to follow its mappings than its place in the file
        // says.
        bool is_untimed_sample =
            last_time_ == 0 && !has_time && record.header.type == PERF_RECORD_SAMPLE;
        SONDE_TRY(
            backlog_.add(record.bytes.first, event, is_untimed_sample ? 1 : last_time_, home));
        return 0;
    }

    Result<uint64_t> take_own(const perf::Record& record, bool was_compressed) {
        Bytes body = record.bytes.first.subspan(sizeof record.header);
        ByteReader reader(body);
        switch (static_cast<OwnRecord>(record.header.type)) {
            case OwnRecord::kFinishedRound:
                if (!header_.is_folder) SONDE_TRY(backlog_.finish_round(deliver_));
                break;
            case OwnRecord::kTracingData: return (uint64_t{reader.read<uint32_t>()} + 7) / 8 * 8;
            case OwnRecord::kAuxTrace: has_trace_ = true; return reader.read<uint64_t>();
            case OwnRecord::kCompressedAndPadded:
                body = reader.take(reader.read<uint64_t>());
                [[fallthrough]];
            case OwnRecord::kCompressed:
                if (was_compressed) return fail("it has compressed records within compressed ones");
                if (!unpacker_) unpacker_.emplace();
                SONDE_TRY(unpacker_->feed(body, [&](const perf::Record& inner, uint64_t) {
                    return take(inner, {}, true);
                }));
                break;
            default: SONDE_TRY(header_.take(record.header, body));
        }
        return 0;
    }

    Header& header_;
    const Options& options_;
    std::optional<Nanoseconds> written_at_;
    Feedback& feedback_;
    std::deque<File> parts_;
    Backlog backlog_;
    Backlog::Take deliver_ = [this](Bytes bytes, Index event, Nanoseconds time) {
        replay().take(view_record(bytes), event, time);
    };
    std::optional<Unpacker> unpacker_;
    std::optional<Replay> replay_;
    Nanoseconds last_time_ = 0;
    uint64_t strays_ = 0;
    std::string damage_;
    bool is_cut_ = false;
    bool has_trace_ = false;
};

bool starts_with(const File& file, Bytes head) {
    Buffer start(head.size());
    return file.read_at({}, start) && std::ranges::equal(start, head);
}

Result<File> copy_to_temporary(Bytes head, Input& rest) {
    SONDE_ASSIGN(File copy, File::temporary());
    SONDE_TRY(copy.write(head));
    Buffer part(kMiB);
    for (size_t size = 1; size != 0;) {
        SONDE_ASSIGN(size, rest.read(part));
        SONDE_TRY(copy.write(Bytes(part).first(size)));
    }
    return copy;
}

}  // namespace

bool recognizes(std::string_view head) {
    // Text has no NUL, and the header's size has several.
    return (head.starts_with(kMagic) || head.starts_with(kSwappedMagic) ||
            head.starts_with(kFirstMagic)) &&
           (head.size() < kPipeHeaderSize ||
            head.substr(0, kPipeHeaderSize).find('\0') != std::string_view::npos);
}

Result<Imported> read(Input& input, const File* origin, const Options& options,
                      Feedback& feedback) {
    SONDE_ASSIGN(Buffer head, read_up_to(input, kPipeHeaderSize));
    ByteReader start(head);
    std::string_view magic = as_text(start.take(kMagic.size()));
    bool is_pipe = start.read<uint64_t>() == kPipeHeaderSize;
    if (magic == kSwappedMagic)
        return fail("it is a perf.data of a big-endian machine, which Sonde does not read");
    if (magic != kMagic)
        return fail("it is a perf.data from before Linux 3.4, which Sonde does not read");
    if (!start.ok()) return fail("it is truncated within its header");
    auto status = origin != nullptr ? origin->status() : Error{};
    // A pipe has no size, and its time says nothing.
    std::optional<Nanoseconds> written_at;
    if (status && status->size != 0)
        written_at = std::clamp<Nanoseconds>(status->modified, 0, wall_now());
    const File* source = status && starts_with(*origin, head) ? origin : nullptr;
    Header header;
    Reader reader(header, options, written_at, feedback);
    if (is_pipe) {
        SONDE_TRY(reader.read(input, {source, FileOffset{kPipeHeaderSize}}, 0));
        return reader.finish(false);
    }

    File copy;
    if (source == nullptr) {
        SONDE_ASSIGN(copy, copy_to_temporary(head, input));
        source = &copy;
    }
    SONDE_ASSIGN(FileStatus whole, source->status());
    SONDE_ASSIGN(Header::Data data, header.read_file(*source, whole.size));
    FileRange records(*source, data.start, data.end);
    if (header.is_folder && (source != origin || base_name(source->path()) != "data"))
        return fail("it is one part of what perf record --threads wrote. Give the folder");
    SONDE_TRY(reader.read(records, {source, FileOffset{data.start}}, data.end - data.start));
    if (header.is_folder) SONDE_TRY(reader.read_parts(folder_name(source->path())));
    return reader.finish(data.is_cut);
}

}  // namespace sonde::perf_data
