#include "base/byte_reader.hpp"
#include "base/clock.hpp"
#include "formats/perf_data/backlog.hpp"
#include "formats/perf_data/replay.hpp"
#include "formats/perf_data/splitter.hpp"

namespace sonde::formats::perf_data {
namespace {

constexpr std::string_view kSwappedMagic = "2ELIFREP";
constexpr std::string_view kFirstMagic = "PERFFILE";

/// Takes a recording's records in the order of the file.
class Reader {
public:
    /// `source`, if there is one, has the records from `start` on.
    Reader(Header& header, const Options& options, const File* source, uint64_t start,
           Nanoseconds written_at)
        : header_(header),
          options_(options),
          start_(start),
          written_at_(written_at),
          backlog_(source, options.backlog_size) {}

    Result<Imported> read(Input& records, bool is_cut,
                          const std::function<void(uint64_t)>& progress) {
        Splitter splitter;
        Splitter::Take take_plain = [&](const perf::Record& record, uint64_t position) {
            return take(record, FileOffset{start_ + position});
        };
        auto is_damaged = [&] {
            return splitter.is_damaged() || (unpacker_ && unpacker_->is_damaged());
        };
        for (size_t size = 1; size != 0 && !is_damaged();) {
            progress(splitter.position());
            SONDE_ASSIGN(size, records.read(splitter.room()));
            SONDE_TRY(splitter.filled(size, take_plain));
        }
        if (header_.events.empty())
            return fail("it is truncated or damaged: it describes no event");
        SONDE_TRY(backlog_.finish(deliver_));
        SONDE_ASSIGN(Imported imported, replay().finish());
        profile::Recording& recording = imported.raw_profile.profile.recording;
        if (is_damaged()) {
            recording.warn(format("perf.data is damaged {} byte {}; the rest is dropped",
                                  splitter.is_damaged() ? "at" : "before",
                                  with_commas(start_ + splitter.position())));
        } else if (is_cut || !splitter.is_between_records()) {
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

    /// A record that was compressed has no `home`.
    Result<uint64_t> take(const perf::Record& record, std::optional<FileOffset> home) {
        if (record.header.type >= raw(OwnRecord::kFirst)) return take_own(record, !home);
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
        SONDE_TRY(backlog_.add(record.bytes.first, event, last_time_, home));
        return 0;
    }

    Result<uint64_t> take_own(const perf::Record& record, bool was_compressed) {
        Bytes body = record.bytes.first.subspan(sizeof record.header);
        ByteReader reader(body);
        switch (static_cast<OwnRecord>(record.header.type)) {
            case OwnRecord::kFinishedRound: SONDE_TRY(backlog_.finish_round(deliver_)); break;
            case OwnRecord::kTracingData: return (uint64_t{reader.read<uint32_t>()} + 7) / 8 * 8;
            case OwnRecord::kAuxTrace: has_trace_ = true; return reader.read<uint64_t>();
            case OwnRecord::kCompressedAndPadded:
                body = reader.take(reader.read<uint64_t>());
                [[fallthrough]];
            case OwnRecord::kCompressed:
                if (was_compressed) return fail("it has compressed records within compressed ones");
                if (!unpacker_) unpacker_.emplace();
                SONDE_TRY(unpacker_->feed(body, [&](const perf::Record& inner, uint64_t) {
                    return take(inner, std::nullopt);
                }));
                break;
            default: SONDE_TRY(header_.take(record.header, body));
        }
        return 0;
    }

    Header& header_;
    const Options& options_;
    uint64_t start_;
    Nanoseconds written_at_;
    Backlog backlog_;
    Backlog::Take deliver_ = [this](Bytes bytes, Index event, Nanoseconds time) {
        replay().take(view_record(bytes), event, time);
    };
    std::optional<Unpacker> unpacker_;
    std::optional<Replay> replay_;
    Nanoseconds last_time_ = 0;
    uint64_t strays_ = 0;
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
    ByteReader reader(head);
    std::string_view magic = as_text(reader.take(kMagic.size()));
    bool is_pipe = reader.read<uint64_t>() == kPipeHeaderSize;
    if (magic == kSwappedMagic)
        return fail("it is a perf.data of a big-endian machine, which Sonde does not read");
    if (magic != kMagic)
        return fail("it is a perf.data from before Linux 3.4, which Sonde does not read");
    if (!reader.ok()) return fail("it is truncated within its header");
    auto status = origin != nullptr ? origin->status() : Error{};
    // A pipe has no size, and its time says nothing.
    Nanoseconds written_at = status && status->size != 0
                                 ? std::clamp<Nanoseconds>(status->modified, 0, wall_now())
                                 : wall_now();
    const File* source = status && starts_with(*origin, head) ? origin : nullptr;
    Header header;
    if (is_pipe)
        return Reader(header, options, source, kPipeHeaderSize, written_at)
            .read(input, false, [](uint64_t) {});

    File copy;
    if (source == nullptr) {
        SONDE_ASSIGN(copy, copy_to_temporary(head, input));
        source = &copy;
    }
    SONDE_ASSIGN(FileStatus whole, source->status());
    SONDE_ASSIGN(Header::Data data, header.read_file(*source, whole.size));
    FileRange records(*source, data.start, data.end);
    return Reader(header, options, source, data.start, written_at)
        .read(records, data.is_cut, [&](uint64_t done) {
            feedback.progress("reading samples", done, data.end - data.start);
        });
}

}  // namespace sonde::formats::perf_data
