#include "decoders/perf/decoder.hpp"

namespace sonde::decoders {

using journal::LossCause;
using tracking::Moment;

PerfDecoder::PerfDecoder(tracking::Tracker& tracker, Source& source, const Options& options)
    : tracker_(tracker), source_(source), options_(options) {
    if (options.wait_interval != 0)
        waits_.emplace(tracker, options.wait_interval, options.wait_source);
}

void PerfDecoder::decode(const perf::Record& record, const PerfStream& stream, Nanoseconds time) {
    perf::Decoded decoded = perf::decode(record, stream.layout);
    if (auto* sample = std::get_if<perf::Sample>(&decoded)) {
        on_sample(*sample, stream.index, time);
    } else if (const auto* lost = std::get_if<perf::Lost>(&decoded)) {
        source_.on_lost(stream.index, lost->count, perf::time_of(record, stream.layout));
    } else if (std::holds_alternative<perf::Malformed>(decoded)) {
        totals_.malformed++;
    } else {
        on_other(decoded, record, stream, time);
    }
}

bool PerfDecoder::is_hidden(uint32_t pid, uint32_t tid) const {
    return options_.skips_hidden_tasks && (pid == 0 || pid == UINT32_MAX || tid == UINT32_MAX);
}

bool PerfDecoder::is_duplicate(uint32_t tid, size_t stream, uint64_t event_id) {
    if (event_id == 0) return false;
    stream_count_ = std::max(stream_count_, stream + 1);
    return counted_event_.try_emplace({tid, stream}, event_id).first->second != event_id;
}

void PerfDecoder::on_sample(perf::Sample& sample, size_t stream, Nanoseconds time) {
    if ((options_.only_pid != 0 && sample.pid != options_.only_pid) ||
        is_hidden(sample.pid, sample.tid) ||
        (options_.duplicates != Duplicates::kNone && is_duplicate(sample.tid, stream, sample.id)))
        return;
    sample.time = static_cast<uint64_t>(time);
    source_.on_sample(stream, sample, {sample.pid, sample.tid, time});
}

tracking::RawStack PerfDecoder::unwind(const perf::Sample& sample, Moment moment,
                                       UserState* state) {
    tracking::Tracker::Process& process = tracker_.process_for_sample(moment);
    tracking::RawStack stack = unwinder_.unwind(sample, process, state);
    bool has_moved = !options_.is_replay && moved_code_.correct(process, stack.user, moment.time);
    return has_moved ? unwinder_.unwind(sample, process, state) : stack;
}

journal::WalkEnd PerfDecoder::add_sample(const perf::Sample& sample, tracking::Weight weight,
                                         uint32_t cpu, std::string_view labels) {
    Moment moment{sample.pid, sample.tid, static_cast<Nanoseconds>(sample.time)};
    tracking::RawStack stack = unwind(sample, moment);
    tracker_.sample(tracker_.process_for_sample(moment), moment, stack, weight, cpu, labels);
    return stack.end;
}

void PerfDecoder::on_other(const perf::Decoded& decoded, const perf::Record& record,
                           const PerfStream& stream, Nanoseconds time) {
    perf::Origin origin = perf::origin_of(record, stream.layout);
    if (is_hidden(origin.pid, origin.tid)) return;
    // An exit forgets its thread's events, so a second copy of it must not note them again.
    if (options_.duplicates == Duplicates::kAll && !std::holds_alternative<perf::Exit>(decoded) &&
        is_duplicate(origin.tid, stream.index, origin.id))
        return;

    if (const auto* change = std::get_if<perf::Switch>(&decoded)) {
        bool has_cpu = (stream.layout.sample_type & PERF_SAMPLE_CPU) != 0;
        on_switch(*change, {origin.pid, origin.tid, time}, has_cpu ? origin.cpu : stream.cpu);
    } else if (const auto* mapping = std::get_if<perf::Mapping>(&decoded)) {
        on_mapping(*mapping, record.header.misc, time);
    } else if (const auto* dropped = std::get_if<perf::LostSamples>(&decoded)) {
        totals_.dropped += dropped->count;
        if (!options_.is_replay)
            tracker_.sink().write(journal::LossEvent{LossCause::kDropped, dropped->count});
    } else if (const auto* throttle = std::get_if<perf::Throttle>(&decoded)) {
        source_.on_throttle(stream.index, *throttle, {origin.pid, origin.tid, time});
        if (throttle->stopped) tracker_.sink().write(journal::LossEvent{LossCause::kThrottled, 1});
    } else if (stream.reports_tasks) {
        on_task(decoded, record.header.misc, time);
    }
}

Waits* PerfDecoder::waits_of(Moment moment) {
    if (!waits_ || exits_.contains(moment.tid)) return nullptr;
    const tracking::Tracker::Process* process = tracker_.find(moment.pid);
    bool is_handed_over =
        process != nullptr && process->handed_over_at != tracking::Tracker::kNever;
    return is_handed_over ? nullptr : &*waits_;
}

void PerfDecoder::on_switch(perf::Switch change, Moment moment, uint32_t cpu) {
    source_.on_switch(moment, change.out);
    if (moment.pid == 0 || exits_.contains(moment.tid) || !tracker_.follows(moment.pid)) return;
    // A process without mappings is a kernel thread, and those mostly wait for work.
    if (Waits* waits = waits_of(moment);
        waits != nullptr && !tracker_.process_for_sample(moment).space.empty()) {
        if (change.out) {
            waits->on_switch_out(moment, change.preempted, cpu != kNone ? cpu : 0);
        } else {
            waits->on_switch_in(moment);
            if (options_.is_replay) waits->write_unseen(moment);
        }
    }
    if (options_.marks_switches) markers_.on_switch(moment, change.out, change.preempted, cpu);
}

void PerfDecoder::on_mapping(const perf::Mapping& mapping, uint16_t misc, Nanoseconds time) {
    uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL) return source_.on_kernel_mapping(mapping);
    // The other modes are those of a hypervisor and its guests.
    if (mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_CPUMODE_UNKNOWN) return;
    std::string path = mapping.path.text();
    if (!mapping.executable && !tracking::is_side_file(path)) return;
    Buffer build_id(mapping.build_id.first.begin(), mapping.build_id.first.end());
    build_id.insert(build_id.end(), mapping.build_id.second.begin(), mapping.build_id.second.end());
    tracker_.map({mapping.pid, mapping.start, mapping.size, FileOffset{mapping.file_offset},
                  std::move(path), std::move(build_id), mapping.inode, 0, mapping.major,
                  mapping.minor, mapping.inode_generation},
                 time, mapping.tid);
}

void PerfDecoder::on_task(const perf::Decoded& decoded, uint16_t misc, Nanoseconds time) {
    if (const auto* name = std::get_if<perf::Name>(&decoded)) {
        Moment moment{name->pid, name->tid, time};
        if (!name->by_exec) return tracker_.rename(moment, name->name.text());
        exits_.before_reuse(moment.tid);
        source_.on_exec(moment);
        tracker_.exec(moment, name->name.text());
    } else if (const auto* fork = std::get_if<perf::Fork>(&decoded)) {
        // `perf record` makes up a fork for each thread that is running already, and then names it.
        bool is_made_up = (misc & PERF_RECORD_MISC_FORK_EXEC) != 0;
        if (is_made_up || (options_.only_pid != 0 && fork->pid != options_.only_pid)) return;
        exits_.before_reuse(fork->tid);
        tracker_.fork({fork->pid, fork->tid, time}, fork->parent_pid, fork->parent_tid);
        source_.on_fork({fork->pid, fork->tid, time}, fork->parent_tid);
    } else if (const auto* exit = std::get_if<perf::Exit>(&decoded)) {
        on_exit({exit->pid, exit->tid, time});
    }
}

void PerfDecoder::on_exit(Moment moment) {
    if (waits_) waits_->on_exit(moment);
    markers_.on_exit(moment.tid);
    for (size_t stream = 0; stream < stream_count_; stream++)
        counted_event_.erase({moment.tid, stream});
    source_.on_exit(moment);
    // The engine that has taken the process over must not go on trying to stop this thread. But a
    // late sample of a process that has ended may start a new one.
    const tracking::Tracker::Process* process = tracker_.find(moment.pid);
    bool is_urgent = process != nullptr && process->handed_over_at != tracking::Tracker::kNever &&
                     (process->threads.size() > 1 || !options_.samples_unknown_processes);
    options_.defers_exits && !is_urgent ? exits_.add(moment) : tracker_.exit(moment);
}

void PerfDecoder::finish(Nanoseconds now) {
    if (waits_) waits_->finish(now);
    exits_.finish();
}

}  // namespace sonde::decoders
