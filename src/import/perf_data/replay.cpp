#include "import/perf_data/replay.hpp"

#include <ctime>

#include "os/clock.hpp"

namespace sonde::perf_data {
namespace {

journal::RecordingEvent describe(const Header& header, const Options& options,
                                 const Weights& weights, Nanoseconds start) {
    journal::RecordingEvent recording{.start = start,
                                      .command = header.command,
                                      .views = options.views | raw(journal::View::kSampledOnly)};
    weights.describe(recording);
    return recording;
}

}  // namespace

Replay::Replay(const Header& header, const Options& options, Nanoseconds start,
               std::optional<Nanoseconds> written_at)
    : header_(header),
      options_(options),
      start_(start),
      written_at_(written_at.value_or(wall_now())),
      // An end at 0 would mean none.
      now_(std::max<Nanoseconds>(start, 1)),
      binaries_(header, options, written_at),
      weights_(header),
      tracker_(*this, describe(header, options, weights_, start), binaries_),
      decoder_(tracker_, *this,
               {.cpu = cpu_of(header),
                .defers_exits = true,
                .marks_switches = options.marks_switches,
                .wait_interval = tracker_.recording().has_waits ? tracker_.recording().interval : 0,
                .is_replay = true}) {}

void Replay::take(const perf::Record& record, Index event, Nanoseconds time) {
    now_ = std::max(now_, time);
    binaries_.set_time(now_);
    decoder_.advance(now_);
    if (record.header.type != PERF_RECORD_LOST && record.header.type != PERF_RECORD_LOST_SAMPLES)
        losses_.note_record();
    decoder_.decode(record, {event, header_.events[event].layout}, now_);
}

void Replay::on_lost(size_t /*stream*/, uint64_t count, uint64_t /*time*/) {
    lost_ += count;
    losses_.add(count, now_);
    weights_.on_loss(now_);
    if (decoders::Waits* waits = decoder_.waits()) waits->on_loss(now_);
}

void Replay::on_sample(size_t stream, perf::Sample& sample, tracking::Moment moment) {
    auto event = static_cast<Index>(stream);
    const Header::Event& described = header_.events[event];
    const perf::Layout& layout = described.layout;
    has_samples_ = true;
    // No record names the idle task.
    if (moment.pid == 0 && !tracker_.follows(0) && (layout.sample_type & PERF_SAMPLE_TID) != 0)
        tracker_.rename(moment, "swapper");
    tracking::RawStack stack = stacks_.read(sample, described, tracker_.process_for_sample(moment));
    if (decoders::Waits* waits = decoder_.waits_of(moment);
        waits != nullptr && weights_.is_switch(event) && !stack.user.empty())
        waits->on_stack(moment, stack);
    if (sample.readings.size() == 0 || (layout.read_format & PERF_FORMAT_ID) == 0) {
        uint64_t period = (layout.sample_type & PERF_SAMPLE_PERIOD) != 0 ? sample.period
                          : described.attributes.freq ? weights_.period_at_frequency(event)
                                                      : described.attributes.sample_period;
        return losses_.weigh_last(moment, add_sample(event, period, stack, moment, sample.cpu));
    }
    // The sample stands for what each member of its group has counted since the last one, and so
    // for any lost ones too.
    for (size_t i = 0; i < sample.readings.size(); i++) {
        perf::Reading reading = sample.readings[i];
        uint64_t last =
            std::exchange(last_counts_[{reading.id, described.attributes.inherit ? sample.tid : 0}],
                          reading.raw_count);
        if (Index member = header_.event_with(reading.id);
            member != kNone && reading.raw_count > last)
            add_sample(member, reading.raw_count - last, stack, moment, sample.cpu);
    }
}

tracking::Weight Replay::add_sample(Index event, uint64_t period, const tracking::RawStack& stack,
                                    tracking::Moment moment, uint32_t cpu) {
    std::optional<tracking::Weight> weight = weights_.weigh(event, period, moment, tracker_);
    if (!weight) {
        left_out_++;
        return {};
    }
    if (decoders::Waits* waits = decoder_.waits_of(moment); waits != nullptr && weight->cpu != 0)
        weight->waited = waits->take_delay(moment);
    tracker_.sample(tracker_.process_for_sample(moment), moment, stack, *weight, cpu);
    return *weight;
}

void Replay::on_kernel_mapping(const perf::Mapping& mapping) {
    if (!mapping.path.text().starts_with(kKernelPath)) return;
    kernel_base_ = mapping.file_offset;
    kernel_build_id_.assign(mapping.build_id.first.begin(), mapping.build_id.first.end());
}

void Replay::notice_mapping(const tracking::MappedFile& file, uint32_t /*tid*/) {
    jit_files_.notice(file, tracker_.find(file.pid)->event);
}

/// At the end, perf repeats the rings' losses in the kind of record that drivers use.
uint64_t Replay::other_losses() const {
    uint64_t dropped = decoder_.totals().dropped;
    return dropped - std::min(lost_, dropped);
}

void Replay::add_warnings() {
    auto warn = [&](std::string text) { write(journal::NoteEvent{std::move(text)}); };
    const perf_event_attr& first = header_.events[0].attributes;
    uint64_t malformed = decoder_.totals().malformed;
    bool has_waits = tracker_.recording().has_waits;
    if (!has_samples_) warn("perf has recorded no samples");
    if ((first.sample_type & PERF_SAMPLE_TIME) == 0)
        warn(
            "its records have no times, so there is no waiting time, and code may be unknown. Give "
            "perf record -T");
    write(journal::LossEvent{journal::LossCause::kRingFull, lost_});
    write(journal::LossEvent{first.type == PERF_TYPE_SOFTWARE ? journal::LossCause::kSkipped
                                                              : journal::LossCause::kDropped,
                             other_losses()});
    if (malformed != 0)
        warn(format("skipped {} too short for its event's fields", counted(malformed, "record")));
    if (left_out_ != 0)
        warn(format("{} of events beyond the first {} are left out", counted(left_out_, "sample"),
                    journal::kMaxCounters));
    if (has_waits && !weights_.has_time())
        warn("no event samples CPU time, so the metric wall has only the waiting");
    if (options_.marks_switches && !has_waits)
        warn("there are no context switches to mark. Give perf record --switch-events");
}

void Replay::describe_libraries(profile::RawProfile& raw_profile) const {
    for (size_t i = 0; i < raw_profile.uses.size(); i++) {
        profile::Library& library = raw_profile.profile.libraries[i];
        if (library.kind == journal::ModuleKind::kUnidentified)
            raw_profile.uses[i].symbols.emplace().warnings.push_back(
                format("no names for {}: {}", library.path, binaries_.reason_for(library.path)));
        if (library.kind != journal::ModuleKind::kKernel) continue;
        Buffer& id = library.identity.build_id;
        id = kernel_build_id_.empty() ? header_.build_id_of(kKernelPath) : kernel_build_id_;
        library.kernel_base = kernel_base_;
        if (kernel_base_ != 0 && binaries_.is_from_this_boot() &&
            (id.empty() || id == object::kernel_build_id()))
            library.boot_id = object::boot_id();
    }
}

Result<Imported> Replay::finish() {
    losses_.add(other_losses(), now_);
    decoder_.finish(now_);
    weights_.finish(tracker_);
    const perf_event_attr& first = header_.events[0].attributes;
    jit_files_.read(binaries_.is_from_this_boot(),
                    first.use_clockid && first.clockid == CLOCK_MONOTONIC, now_, *this);
    add_warnings();
    write(journal::EndEvent{now_});
    SONDE_ASSIGN(profile::RawProfile raw_profile, builder_.finish());
    describe_libraries(raw_profile);
    profile::Profile& profile = raw_profile.profile;
    profile.recording.wall_start = header_.clock_offset
                                       ? *header_.clock_offset + start_
                                       : std::max<Nanoseconds>(written_at_ - (now_ - start_), 0);
    weights_.arrange_metrics(profile);
    SONDE_TRY(check_limits(profile));
    return Imported{std::move(raw_profile), tracker_.modules().held_files()};
}

}  // namespace sonde::perf_data
