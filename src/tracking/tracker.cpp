#include "tracking/tracker.hpp"

#include <algorithm>

#include "journal/labels.hpp"
#include "os/clock.hpp"
#include "os/process/container.hpp"
#include "tracking/system.hpp"

namespace sonde::tracking {

Tracker::Tracker(journal::EventSink& sink, journal::RecordingEvent recording, size_t segment_rows)
    : sink_(sink), recording_(std::move(recording)), segment_rows_(segment_rows) {
    begin_segment();
}

Tracker::Tracker(journal::EventSink& sink, journal::RecordingEvent recording, Archive& archive)
    : sink_(sink),
      recording_(std::move(recording)),
      segment_rows_(kSegmentRows),
      modules_(&archive) {
    begin_segment();
}

uint32_t Tracker::add_counter(std::string name) {
    counters_.push_back({next_index(counters_) + 1, std::move(name)});
    sink_.write(counters_.back());
    return counters_.back().id;
}

void Tracker::restart(journal::RecordingEvent recording) {
    recording_ = std::move(recording);
    begin_segment();
}

void Tracker::set_common_labels(std::string labels) {
    common_labels_ = std::move(labels);
    if (!common_labels_.empty()) begin_segment();
}

void Tracker::begin_period(Nanoseconds start, Nanoseconds wall_start) {
    recording_.start = start;
    recording_.wall_start = wall_start;
    modules_.release_unmapped();
    begin_segment();
}

void Tracker::begin_segment_if_full() {
    constexpr size_t kBytesPerRow = 16;
    if (stacks_.size() + labels_.size() + label_bytes_ / kBytesPerRow >= segment_rows_)
        begin_segment();
}

void Tracker::begin_segment() {
    segment_++;
    labels_ = {};
    label_bytes_ = 0;
    stacks_ = {};
    recording_.labels_of_rest = common_labels_;
    sink_.write(recording_);
    for (const journal::CounterEvent& counter : counters_) sink_.write(counter);
    for (const auto& [pid, process] : processes_) {
        sink_.write(process.event);
        for (const auto& [tid, thread] : process.threads) sink_.write(thread);
    }
}

Tracker::Process& Tracker::begin_process(Moment moment, std::string name, uint32_t forked_from) {
    std::string labels;
    if (auto old = processes_.find(moment.pid); old != processes_.end()) {
        labels = old->second.labels;
        end_process(old->second, moment.time);
    }
    // A runtime moves a process into its container between the fork and the exec.
    if (auto id = labels_containers_ && forked_from == kNone ? os::container_of(moment.pid)
                                                             : std::nullopt) {
        labels.clear();
        if (!id->empty()) journal::append_label(labels, {os::kContainerLabel, *id});
    }
    Process& process = processes_[moment.pid];
    process.labels = std::move(labels);
    process.event = {next_process_++, moment.pid, std::move(name), moment.time, 0, forked_from};
    process.trusted_from = moment.time < mappings_lost_until_ ? kNever : 0;
    sink_.write(process.event);
    return process;
}

void Tracker::end_process(Process& process, Nanoseconds time) {
    if (process.handed_over_at != kNever) {
        for (const auto& [tid, thread] : std::map(process.threads)) before_thread_ends_(tid);
    }
    for (auto& [tid, thread] : process.threads) end_thread(thread, time);
    process.event.end = time;
    sink_.write(process.event);
    processes_.erase(uint32_t{process.event.pid});
}

std::string Tracker::name_of(uint32_t pid, uint32_t tid) const {
    return modules_.is_live() ? thread_name(pid, tid) : "";
}

Tracker::Process& Tracker::process_of(Moment moment) {
    if (auto found = processes_.find(moment.pid); found != processes_.end()) return found->second;
    Process& process = begin_process(moment, name_of(moment.pid, moment.pid));
    if (modules_.is_live()) process.trusted_from = kNever;
    return process;
}

journal::ThreadEvent& Tracker::begin_thread(Process& process, Moment moment, std::string name) {
    auto [entry, added] = process.threads.try_emplace(moment.tid);
    if (!added) end_thread(entry->second, moment.time);
    process.system_names.erase(moment.tid);
    entry->second = {next_thread_++, process.event.id, moment.tid, std::move(name), moment.time};
    sink_.write(entry->second);
    return entry->second;
}

journal::ThreadEvent& Tracker::thread_of(Process& process, Moment moment) {
    if (auto found = process.threads.find(moment.tid); found != process.threads.end())
        return found->second;
    return begin_thread(process, moment, name_of(moment.pid, moment.tid));
}

void Tracker::end_thread(journal::ThreadEvent& thread, Nanoseconds time) {
    constexpr size_t kMostKept = 1024;
    thread.end = time;
    sink_.write(thread);
    if (ended_threads_.size() == kMostKept) ended_threads_.pop_front();
    ended_threads_.push_back(thread);
}

Tracker::Process& Tracker::begin_process(uint32_t pid, Nanoseconds time, std::string name) {
    Process& process = begin_process({pid, pid, time}, std::move(name));
    process.attached = true;
    return process;
}

void Tracker::begin_thread(Moment moment, std::string name) {
    Process& process = process_of(moment);
    if (process.event.main_tid == 0 && moment.tid != 0) set_main_thread(moment);
    begin_thread(process, moment, name.empty() ? process.event.name : std::move(name));
}

void Tracker::end_process(uint32_t pid, Nanoseconds time) {
    if (Process* process = find(pid)) end_process(*process, time);
}

void Tracker::fork(Moment child, uint32_t parent_pid, uint32_t parent_tid) {
    Moment creator{parent_pid, parent_tid, child.time};
    Process& parent = process_of(creator);
    std::string name = parent.system_name_of(thread_of(parent, creator));
    if (child.pid == parent_pid) {
        begin_thread(parent, child, std::move(name));
        return;
    }
    Process& process = begin_process(child, parent.event.name, parent.event.id);
    process.space = parent.space;
    if (modules_.is_live()) process.space.read_code_from(child.pid);
    process.labels = parent.labels;
    if (parent.handed_over_at < child.time) process.handed_over_at = child.time - 1;
    process.keeps_kernel_samples = parent.keeps_kernel_samples;
    if (parent.trusted_from > child.time) process.trusted_from = kNever;
    begin_thread(process, child, std::move(name));
}

void Tracker::exec(Moment moment, std::string name) {
    Process& process = begin_process(moment, name);
    process.started = false;
    begin_thread(process, moment, std::move(name));
}

void Tracker::rename(Moment moment, std::string_view name) {
    Process& process = process_of(moment);
    if (process.event.name.empty() && moment.tid == moment.pid) {
        process.event.name = name;
        sink_.write(process.event);
    }
    auto thread = process.threads.find(moment.tid);
    if (thread == process.threads.end()) {
        begin_thread(process, moment, std::string(name));
    } else if (auto hidden = process.system_names.find(moment.tid);
               hidden != process.system_names.end()) {
        hidden->second = name;
    } else if (thread->second.name != name) {
        thread->second.name = name;
        sink_.write(thread->second);
    }
}

void Tracker::set_runtime_name(Moment moment, std::string_view name) {
    Process& process = process_of(moment);
    journal::ThreadEvent& thread = thread_of(process, moment);
    process.system_names.try_emplace(moment.tid, thread.name);
    if (thread.name == name) return;
    thread.name = name;
    sink_.write(thread);
}

Tracker::Process& Tracker::attach(Moment moment, std::string name) {
    Process& process = begin_process(moment, std::move(name));
    process.attached = true;
    set_main_thread(moment);
    thread_of(process, moment);
    return process;
}

void Tracker::set_main_thread(Moment moment) {
    if (moment.tid == moment.pid) return;
    journal::ProcessEvent& event = process_of(moment).event;
    event.main_tid = moment.tid;
    sink_.write(event);
}

void Tracker::set_engine(uint32_t pid, journal::EngineId engine, std::string title) {
    Process* process = find(pid);
    if (process == nullptr) return;
    process->event.engine = engine;
    process->event.engine_title = std::move(title);
    sink_.write(process->event);
}

void Tracker::adopt(uint32_t pid, std::span<const uint32_t> threads, Nanoseconds time) {
    Process& process = begin_process({pid, pid, time}, thread_name(pid, pid));
    for (uint32_t tid : threads) thread_of(process, {pid, tid, time});
    rescan(process, scan_process(pid));
}

void Tracker::rescan(Process& process, std::span<const MappedFile> files) {
    // The old mappings keep their modules from being forgotten meanwhile.
    AddressSpace old = std::exchange(process.space, {});
    for (const MappedFile& file : files) add_mapping(process, file, process.event.pid);
    process.space.note_replacements_since(old);
}

void Tracker::rescan_untrusted(Process& process, std::span<const MappedFile> files) {
    // Reports still on their way are replayed over the scan, which leaves the same state by the
    // time of the scan. Earlier samples may have seen other mappings.
    process.trusted_from = monotonic_now();
    process.unchanged = process.space.confirmed_by(files);
    rescan(process, files);
}

void Tracker::keep_threads(Process& process, std::span<const uint32_t> alive, Nanoseconds time) {
    std::erase_if(process.threads, [&](auto& entry) {
        if (entry.second.start >= time || std::ranges::binary_search(alive, entry.first))
            return false;
        journal::ThreadEvent ended = entry.second;
        end_thread(ended, time);
        process.system_names.erase(ended.tid);
        return true;
    });
}

void Tracker::exit(Moment moment) {
    auto process = processes_.find(moment.pid);
    if (process == processes_.end()) return;
    if (process->second.handed_over_at != kNever) before_thread_ends_(moment.tid);
    auto& threads = process->second.threads;
    if (auto thread = threads.extract(moment.tid)) end_thread(thread.mapped(), moment.time);
    process->second.system_names.erase(moment.tid);
    if (threads.empty() && !process->second.attached) end_process(process->second, moment.time);
}

void Tracker::map(MappedFile file, Nanoseconds time, uint32_t tid) {
    Process& process = process_of({file.pid, file.pid, time});
    file.wall_time = wall_now() - (monotonic_now() - time);
    add_mapping(process, std::move(file), tid);
}

void Tracker::complete_name(Process& process, const MappedFile& file) {
    // The kernel keeps 15 bytes of a program's name. Its first mapping has the rest.
    constexpr size_t kKeptName = 15;
    std::string& name = process.event.name;
    if (name.size() != kKeptName || !base_name(file.path).starts_with(name)) return;
    name = base_name(file.path);
    sink_.write(process.event);
}

void Tracker::add_mapping(Process& process, MappedFile file, uint32_t tid) {
    mapping_count_++;
    if (process.space.empty()) complete_name(process, file);
    if (modules_.is_live()) process.space.read_code_from(process.event.pid);
    if (!is_side_file(file.path)) process.space.map(file, modules_.identify(file));
    file.pid = process.event.pid;
    sink_.notice_mapping(file, tid);
}

void Tracker::begin_lost_mappings() {
    mappings_lost_until_ = kNever;
    for (auto& [pid, process] : processes_) {
        process.trusted_from = kNever;
        process.unchanged.reset();
    }
}

void Tracker::end_lost_mappings(Nanoseconds time) { mappings_lost_until_ = time; }

Tracker::Process& Tracker::process_for_sample(Moment moment) {
    Process& process = process_of(moment);
    bool is_losing = mappings_lost_until_ == kNever;
    if (process.trusted_from != kNever || (is_losing && process.unchanged)) return process;
    std::vector<MappedFile> files = scan_process(moment.pid);
    if (is_losing || files.empty()) {
        process.unchanged = process.space.confirmed_by(files);
        return process;
    }
    auto maps_program = [&] {
        // An exec among the lost reports would otherwise leave the new program under the old name.
        auto main = process.threads.find(moment.pid);
        return process.attached || main == process.threads.end() ||
               process.system_name_of(main->second) == thread_name(moment.pid, moment.pid);
    };
    Process& current =
        maps_program() ? process : begin_process(moment, thread_name(moment.pid, moment.pid));
    rescan_untrusted(current, files);
    current.started = true;
    return current;
}

Tracker::Process* Tracker::find(uint32_t pid) {
    auto found = processes_.find(pid);
    return found != processes_.end() ? &found->second : nullptr;
}

std::vector<uint32_t> Tracker::live_pids() const {
    std::vector<uint32_t> pids;
    pids.reserve(processes_.size());
    for (const auto& [pid, process] : processes_) pids.push_back(pid);
    return pids;
}

}  // namespace sonde::tracking
