#include "decoders/etl/log.hpp"

#include "base/byte_writer.hpp"
#include "object/identity.hpp"

namespace sonde::etl {
namespace {

using Subject = Log::Change::Subject;
using Step = Log::Change::Step;

constexpr Nanoseconds kTick = 100;

// Merging adds the events of these providers.
constexpr Guid kImageIdentity{0xd7, 0x75, 0xe6, 0xb3, 0x54, 0x25, 0x18, 0x4f,
                              0x83, 0x0b, 0x27, 0x62, 0x73, 0x25, 0x60, 0xde};
constexpr Guid kSystemFacts{0x91, 0xee, 0x79, 0x9b, 0xfd, 0xb5, 0xc0, 0x41,
                            0xa2, 0x43, 0x42, 0x48, 0xe2, 0x66, 0xe9, 0xd0};
constexpr Guid kEventDescriptions{0xc1, 0xf6, 0xcc, 0xbb, 0xd1, 0x6c, 0xc4, 0x48,
                                  0x80, 0xff, 0x83, 0x94, 0x82, 0xe3, 0x76, 0x71};

// .NET's events, and its lists of what exists.
constexpr Guid kDotNet{0x23, 0x0d, 0x3c, 0xe1, 0xbc, 0xcc, 0x12, 0x4e,
                       0x93, 0x1b, 0xd9, 0xcc, 0x2e, 0xee, 0x27, 0xe4};
constexpr Guid kDotNetLists{0x1c, 0x02, 0x69, 0xa6, 0x50, 0xc4, 0x09, 0x46,
                            0xa0, 0x35, 0x5a, 0xf5, 0x9a, 0xf4, 0xdf, 0x18};

/// The kernel's events, as a group and an opcode.
enum KernelEvent : uint16_t {
    kHeader = 0x0000,
    kProcessGroup = 0x0300,
    kImageLoad = 0x030a,
    kThreadGroup = 0x0500,
    kSwitch = 0x0524,
    kThreadName = 0x0548,
    kSample = 0x0f2e,
    kIntervalSet = 0x0f48,
    kSamplingStart = 0x0f49,
    kSamplingEnd = 0x0f4a,
    kImageGroup = 0x1400,
    kOtherImageLoad = 0x140a,
    kStack = 0x1820,
    kKeyEvicted = 0x1823,
    kKeyListed = 0x1824,
    kKernelKey = 0x1825,
    kUserKey = 0x1826,
};

class Collector {
public:
    explicit Collector(Log& log) : log_(log), earlier_end_(log.end) {}

    void take(const Record& record) {
        auto event = static_cast<uint16_t>(record.group << 8 | record.descriptor.opcode);
        if (frequency_ == 0) {
            if (record.kind == Record::Kind::kKernel && event == kHeader) read_header(record);
            if (frequency_ != 0) began_ = last_ = time_of(record.ticks);
            return;
        }
        Payload payload(record);
        now_ = time_of(record.ticks);
        if (record.kind == Record::Kind::kKernel) take_kernels(event, record, payload);
        if (record.kind == Record::Kind::kClassic) take_merged(record, payload);
        if (record.kind == Record::Kind::kModern) take_providers(record, payload);
        // Merging adds its events later.
        if (record.kind != Record::Kind::kClassic) last_ = std::max(last_, now_);
        events_ += record.kind != Record::Kind::kClassic ? 1 : 0;
        log_.end = std::max(log_.end, last_);
        short_events_ += payload.ok() ? 0 : 1;
    }

    Result<> finish(const Ending& ending, std::string_view title) const {
        if (frequency_ == 0) return fail("{} is truncated or damaged within its header", title);
        if (earlier_end_ != 0 && (began_ > earlier_end_ || last_ < log_.start))
            return fail("{} is from another time than the first", title);
        log_.lost_samples += static_cast<double>(lost_events_) * static_cast<double>(samples_) /
                             static_cast<double>(std::max<uint64_t>(events_, 1));
        auto warn = [&](const std::string& text) {
            log_.warnings.push_back(format("{} {}", title, text));
        };
        if (ending.is_cut || ending.buffers < stated_buffers_ || !was_closed_)
            warn("is cut short, so some events and stacks are missing");
        if (ending.damaged_buffers != 0)
            warn("has " + counted(ending.damaged_buffers, "damaged buffer"));
        if (short_events_ != 0)
            warn(format("has {} too short for its kind", counted(short_events_, "event")));
        if (lost_buffers_ != 0)
            warn(format("has lost {} of events", counted(lost_buffers_, "whole buffer")));
        return {};
    }

private:
    /// A TRACE_LOGFILE_HEADER.
    void read_header(const Record& record) {
        constexpr uint64_t kTicksTo1970 = 116'444'736'000'000'000;
        constexpr uint64_t kFastestClock = 10'000'000'000;
        Payload payload(record);
        payload.word();
        auto [major, minor, unused_a, unused_b] = payload.read<std::array<uint8_t, 4>>();
        auto [build, cpus, end_low, end_high, resolution, most, mode, buffers, first, pointer_size,
              lost, megahertz] = payload.read<std::array<uint32_t, 12>>();
        payload.skip_pointers(2);
        payload.take(176);  // The time zone.
        auto [boot, frequency, start] = payload.read<std::array<uint64_t, 3>>();
        auto [clock, lost_buffers] = payload.read<std::array<uint32_t, 2>>();
        if (clock == 2) frequency = kSecond / kTick;
        if (clock == 3) frequency = uint64_t{megahertz} * 1'000'000;
        if (!payload.ok() || frequency > kFastestClock) return;
        frequency_ = frequency;
        first_ticks_ = record.ticks;
        stated_buffers_ = (mode & kCircular) != 0 ? 0 : buffers;
        was_closed_ = (end_low | end_high) != 0;
        lost_buffers_ = lost_buffers;
        lost_events_ = lost;
        log_.lost_events += lost;
        auto wall = static_cast<Nanoseconds>(
                        std::min(start - std::min(start, kTicksTo1970), uint64_t{1} << 55)) *
                    kTick;
        if (log_.pointer_size == 0) {
            log_.pointer_size = record.pointer_size;
            log_.system = format("Windows {}.{}.{}", major, minor, build);
            log_.wall_start = wall;
            log_.first_ticks = first_ticks_;
            log_.clock = {boot, frequency, clock};
            if (log_.keeps_clock && frequency_ != 0) log_.start = length_of(first_ticks_);
            log_.end = log_.start;
        } else if (log_.clock == std::tuple(boot, frequency, clock)) {
            // The time of day is far coarser.
            first_ticks_ = log_.first_ticks;
        } else {
            offset_ = std::clamp(wall - log_.wall_start, -Log::kStart / 4, Log::kStart / 4);
        }
    }

    Nanoseconds length_of(uint64_t ticks) const {
        constexpr uint64_t kMostSeconds = Log::kStart / 4 / kSecond;
        return static_cast<Nanoseconds>(std::min(ticks / frequency_, kMostSeconds) * kSecond +
                                        ticks % frequency_ * kSecond / frequency_);
    }

    Nanoseconds time_of(uint64_t ticks) const {
        return log_.start + offset_ +
               (ticks >= first_ticks_ ? length_of(ticks - first_ticks_)
                                      : -length_of(first_ticks_ - ticks));
    }

    void take_kernels(uint16_t event, const Record& record, Payload& payload) {
        uint8_t opcode = record.descriptor.opcode;
        if (opcode >= 1 && opcode <= 4) {
            auto step = static_cast<Step>(opcode - 1);
            if (event - opcode == kProcessGroup)
                add_process(step, record.descriptor.version, payload);
            if (event - opcode == kThreadGroup) add_thread(step, payload);
            if (event - opcode == kImageGroup) add_image(step, payload);
        }
        switch (event) {
            case kImageLoad:
            case kOtherImageLoad: return add_image(Step::kBegins, payload);
            case kThreadName: return add_thread(Step::kRenamed, payload);
            case kSample: return add_sample(record.cpu, payload);
            case kSwitch: return add_switch(record.cpu, payload);
            case kIntervalSet:
            case kSamplingStart:
            case kSamplingEnd: return add_interval(event == kSamplingEnd, payload);
            case kStack:
            case kKernelKey:
            case kUserKey: return add_part(event == kStack, payload);
            case kKeyEvicted:
            case kKeyListed: {
                uint64_t key = payload.pointer();
                log_.keys[key].emplace_back(now_, read_stack(payload));
                break;
            }
            default: break;
        }
    }

    void add(Log::Change change, const Payload& payload) {
        change.time = change.logged_at = now_;
        if (payload.ok()) log_.changes.push_back(change);
    }

    void add_process(Step step, uint8_t version, Payload& payload) {
        payload.pointer();
        auto [pid, parent, logon, status] = payload.read<std::array<uint32_t, 4>>();
        if (version >= 3) payload.pointer();
        if (version >= 4) payload.word();
        // The user is a word of zero, or two pointers and a SID.
        if (Payload(payload).word() == 0) {
            payload.word();
        } else {
            payload.skip_pointers(2);
            payload.take(4 * payload.read<std::array<uint8_t, 8>>()[1]);
        }
        add({.step = step,
             .pid = pid,
             .name = log_.texts.intern(payload.c_string()),
             .parent = parent},
            payload);
    }

    void add_thread(Step step, Payload& payload) {
        auto [pid, tid] = payload.read<std::array<uint32_t, 2>>();
        // Only newer systems end the event with a name.
        Payload rest = payload;
        if (step != Step::kRenamed) {
            rest.skip_pointers(7);
            rest.take(8);
        }
        add({.subject = Subject::kThread,
             .step = step,
             .pid = pid,
             .key = tid,
             .name = log_.texts.intern(rest.wide_text())},
            payload);
    }

    void add_image(Step step, Payload& payload) {
        Address base = payload.pointer();
        uint64_t size = payload.pointer();
        auto [pid, checksum, link_time, signature] = payload.read<std::array<uint32_t, 4>>();
        payload.pointer();
        payload.take(16);
        add({.subject = Subject::kImage,
             .step = step,
             .pid = pid,
             .key = base,
             .name = log_.texts.intern(payload.wide_text()),
             .size = size,
             .link_time = link_time},
            payload);
    }

    void add_sample(uint16_t cpu, Payload& payload) {
        constexpr uint32_t kInInterrupt = 3U << 16;
        Address ip = payload.pointer();
        auto [tid, flags] = payload.read<std::array<uint32_t, 2>>();
        // The idle thread does work only when it is interrupted.
        if (!payload.ok() || (tid == 0 && (flags & kInInterrupt) == 0)) return;
        log_.hits.push_back({.time = now_, .tid = tid, .cpu = cpu, .ip = ip});
        samples_++;
    }

    void add_switch(uint16_t cpu, Payload& payload) {
        // Ready, standing by, and deferred ready.
        constexpr std::array<uint8_t, 3> kRunnable{1, 3, 7};
        auto [new_tid, old_tid] = payload.read<std::array<uint32_t, 2>>();
        uint8_t old_state = payload.read<std::array<uint8_t, 8>>()[6];
        if (payload.ok())
            log_.hits.push_back(
                {now_, new_tid, cpu, true, std::ranges::count(kRunnable, old_state) != 0, old_tid});
    }

    void add_interval(bool has_ended, Payload& payload) {
        auto [source, interval] = payload.read<std::array<uint32_t, 2>>();
        // A circular log may have kept only the end.
        if (source == 0 && interval != 0 && (!has_ended || log_.intervals.empty()))
            log_.intervals[now_] = Nanoseconds{interval} * kTick;
    }

    void add_part(bool is_outright, Payload& payload) {
        Nanoseconds event_time = time_of(payload.read<uint64_t>());
        auto [pid, tid] = payload.read<std::array<uint32_t, 2>>();
        Log::StackPart part{now_, event_time, pid, tid};
        if (is_outright) part.stack = read_stack(payload);
        if (!is_outright) part.key = payload.pointer();
        if (payload.ok()) log_.parts.push_back(part);
    }

    Index read_stack(Payload payload) {
        frames_.clear();
        for (Address address = payload.pointer(); address != 0; address = payload.pointer())
            append_fixed(frames_, address);
        return log_.stacks.intern(as_text(frames_));
    }

    void take_providers(const Record& record, Payload& payload) {
        // MethodLoadVerbose, or in a list MethodDCStartVerbose; and MethodDCEndVerbose.
        constexpr uint16_t kMethod = 143;
        constexpr uint16_t kMethodAtEnd = 144;
        uint16_t id = record.descriptor.id;
        bool is_list = record.guid == kDotNetLists;
        if (is_list ? id == kMethod || id == kMethodAtEnd : record.guid == kDotNet && id == kMethod)
            return add_method(record.pid, is_list, payload);
        if (is_list) return;
        Providers::Words words = log_.providers.describe(record);
        log_.markers.push_back({now_, record.pid, record.tid, log_.texts.intern(words.name),
                                log_.texts.intern(words.text), record.descriptor.opcode});
    }

    void add_method(uint32_t pid, bool is_listed, Payload& payload) {
        constexpr uint32_t kWasCompiled = 8;
        constexpr uint64_t kRegion = 64 * kKiB;
        constexpr uint64_t kMostRegions = 16;
        auto [id, module, start] = payload.read<std::array<uint64_t, 3>>();
        auto [size, token, flags] = payload.read<std::array<uint32_t, 3>>();
        if (!payload.ok() || (flags & kWasCompiled) == 0 || log_.is_kernel(start)) return;
        std::string type = payload.wide_text();
        log_.methods.push_back({now_, pid, start, size,
                                log_.texts.intern(type + "." + payload.wide_text()), is_listed});
        // Windows hands out addresses in regions of this size, so no image shares one.
        for (uint64_t i = 0; i < kMostRegions && i * kRegion < start % kRegion + size; i++)
            add({.subject = Subject::kImage,
                 .step = Step::kListedAtEnd,
                 .pid = pid,
                 .key = (start / kRegion + i) * kRegion,
                 .size = kRegion},
                payload);
    }

    void take_merged(const Record& record, Payload& payload) {
        constexpr uint8_t kLinkTime = 0;
        constexpr uint8_t kEventInfo = 32;
        constexpr uint8_t kVolume = 35;
        constexpr uint8_t kDebugId = 36;
        uint8_t opcode = record.descriptor.opcode;
        if (record.guid == kEventDescriptions && opcode == kEventInfo)
            log_.providers.learn(record.payload);
        if (record.guid == kSystemFacts && opcode == kVolume) {
            std::string volume = payload.wide_text();
            log_.volumes[volume] = payload.wide_text();
        }
        if (record.guid != kImageIdentity || (opcode != kLinkTime && opcode != kDebugId)) return;
        Address base = payload.pointer();
        if (opcode == kLinkTime) payload.pointer();
        Log::Identity& identity = log_.identities[{now_, payload.word(), base}];
        if (opcode == kLinkTime) {
            identity.link_time = payload.word();
            return;
        }
        auto guid = payload.read<Guid>();
        uint32_t age = payload.word();
        identity.debug_path = log_.texts.intern(payload.c_string());
        if (payload.ok() && guid != Guid{})
            identity.debug_id = log_.texts.intern(object::debug_id_of(guid, age));
    }

    static constexpr uint32_t kCircular = 2;

    Log& log_;
    /// 0 for the first log.
    Nanoseconds earlier_end_;
    Nanoseconds began_ = 0;
    Nanoseconds last_ = 0;
    /// Ticks in a second; 0 until the header has come.
    uint64_t frequency_ = 0;
    uint64_t first_ticks_ = 0;
    Nanoseconds offset_ = 0;
    Nanoseconds now_ = 0;
    uint64_t stated_buffers_ = 0;
    uint64_t lost_buffers_ = 0;
    uint64_t lost_events_ = 0;
    uint64_t events_ = 0;
    uint64_t samples_ = 0;
    uint64_t short_events_ = 0;
    bool was_closed_ = false;
    Buffer frames_;
};

}  // namespace

Result<> Log::read(Input& input, std::string_view title) {
    Collector collector(*this);
    SONDE_ASSIGN(Ending ending,
                 read_records(input, [&](const Record& record) { collector.take(record); }));
    return collector.finish(ending, title);
}

}  // namespace sonde::etl
