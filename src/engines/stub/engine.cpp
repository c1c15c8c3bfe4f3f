#include "engines/stub/engine.hpp"

#include <poll.h>
#include <unistd.h>

#include "os/clock.hpp"
#include "tracking/system.hpp"

namespace sonde::engines::stub {
namespace {

constexpr Nanoseconds kPollAllEvery = 200 * kMillisecond;
constexpr Nanoseconds kWatchEvery = 10 * kMillisecond;

}  // namespace

StubEngine::StubEngine(Segments segments, tracking::Tracker& tracker)
    : segments_(std::move(segments)),
      tracker_(tracker),
      context_{tracker, segments_.settings()},
      start_(tracker.recording().start) {}

void StubEngine::show_runtimes(runtimes::RuntimeKinds kinds, os::MemoryReader& memory) {
    context_.memory = &memory;
    context_.held_threads.emplace(std::move(kinds), memory, tracker_, real_clock());
}

void StubEngine::wait(Nanoseconds timeout) {
    if (timeout > 0) Segment::wait(segments_.all(), timeout);
}

void StubEngine::poll(int wake, Nanoseconds timeout) {
    // No system call waits for both a futex and a descriptor. Just after a process has announced
    // its exit, the next event is expected on the descriptor.
    constexpr Nanoseconds kTimeToExit = 2 * kMillisecond;
    pollfd ready{wake, POLLIN};
    if (monotonic_now() < last_exit_ + kTimeToExit) {
        wait_until_ready(wake, std::min(timeout, kMillisecond));
    } else if (::poll(&ready, 1, 0) == 0) {
        wait(std::min(timeout, was_idle_ ? 2 * kWatchEvery : kWatchEvery));
    }
    drain();
}

void StubEngine::drain() { drain(monotonic_now() >= next_poll_, false); }

void StubEngine::drain(bool polls_all, bool is_last) {
    // Poll before reading records, so that all records of an ended process are read before it is
    // forgotten.
    std::vector<uint64_t> polled;
    if (Nanoseconds now = monotonic_now(); polls_all || now >= next_watch_) {
        next_watch_ = now + kWatchEvery;
        for (auto& [id, program] : programs_) {
            if (!polls_all && !program->needs_frequent_polls()) continue;
            program->poll(is_last);
            polled.push_back(id);
        }
    }
    Segments::Ends ends = segments_.ends();
    now_ = monotonic_now();
    size_t count = segments_.drain(ends, [&](Segment& segment, const RecordHeader& header,
                                             Bytes body) { take(segment, header, body); });
    was_idle_ = count == 0;
    for (uint64_t id : polled) {
        Program* program = find(id);
        if (program == nullptr) continue;
        program->settle(is_last);
        if (!program->has_ended()) continue;
        uint32_t pid = program->pid();
        bool is_tracked = program->process() != nullptr;
        Nanoseconds time = program->left_at().value_or(now_);
        end(id, time);
        if (is_tracked) tracker_.end_process(pid, time);
    }
    if (polls_all) tidy(now_);
}

void StubEngine::tidy(Nanoseconds now) {
    constexpr Nanoseconds kLongestFork = 5 * kSecond;
    next_poll_ = now + kPollAllEvery;
    std::erase_if(parents_,
                  [&](const auto& entry) { return entry.second.moment.time + kLongestFork < now; });
    while (!spawns_.empty() && spawns_.front() + kLongestFork < now) spawns_.pop_front();
    for (const auto& segment : segments_.all())
        segment->reclaim_lanes([&](uint64_t id) { return programs_.contains(id); });
}

Program* StubEngine::find(uint64_t id) const {
    auto found = programs_.find(id);
    return found != programs_.end() ? found->second.get() : nullptr;
}

Program* StubEngine::find_by_pid(uint32_t pid) const {
    auto found = ids_.find(pid);
    return found != ids_.end() ? find(found->second) : nullptr;
}

void StubEngine::take(Segment& segment, RecordHeader header, Bytes body) {
    // A sandboxed process may have only a coarse clock, and a time namespace shifts the clock.
    header.time = std::clamp(header.time, start_, now_);
    if (auto start = record_in<StartRecord>(header, body)) return on_start(segment, header, *start);
    if (auto fork = record_in<WillForkRecord>(header, body)) return on_will_fork(header, *fork);
    if (auto request = record_in<WantsSegmentRecord>(header, body))
        return on_wants_segment(header, *request);
    if (auto spawn = record_in<WillSpawnRecord>(header, body)) {
        if (spawn->has_failed == 0) return spawns_.push_back(header.time);
        if (!spawns_.empty()) spawns_.pop_back();
    }
    Program* program = find(header.program);
    if (program == nullptr) return;
    program->take(segment.shared(), header, body);
    if (program->is_leaving_by(LeaveRecord::kExit) && header.kind == RecordKind::kLeave)
        last_exit_ = now_;
}

void StubEngine::on_will_fork(const RecordHeader& header, const WillForkRecord& record) {
    constexpr size_t kMostForks = 4096;
    Program* program = find(header.program);
    const tracking::Tracker::Process* process = program != nullptr ? program->process() : nullptr;
    if (process == nullptr) return;
    if (parents_.size() >= kMostForks) parents_.erase(parents_.begin());
    uint32_t tid = process->threads.contains(header.tid) ? header.tid : program->pid();
    parents_[record.fork] = {header.program,      {program->pid(), tid, header.time},
                             process->event.name, process->space,
                             program->code(),     process->handed_over_at};
}

void StubEngine::on_wants_segment(const RecordHeader& header, const WantsSegmentRecord& request) {
    const Program* program = find(header.program);
    if (Result<> added = segments_.add_guest(request, program != nullptr ? program->pid() : 0);
        !added)
        tracker_.sink().write(journal::NoteEvent{added.error().message});
}

std::optional<uint32_t> StubEngine::find_nested(uint32_t inner_pid) const {
    std::optional<uint32_t> found;
    std::vector<uint32_t> roots = os::children_of(static_cast<uint32_t>(::getpid()));
    for (const auto& [pid, id] : ids_) roots.push_back(pid);
    for (uint32_t pid : os::with_descendants(roots)) {
        auto owner = os::owner_of(pid);
        if (!owner || owner->inner_pid != inner_pid || pid == inner_pid) continue;
        const Program* known = find_by_pid(pid);
        if (known != nullptr && known->is_leaving_by(LeaveRecord::kExecWithStub)) return pid;
        if (known == nullptr) found = pid;
    }
    return found;
}

void StubEngine::begin_forked(tracking::Moment moment, const Parent& parent) {
    const Program* program = find(parent.program);
    const tracking::Tracker::Process* live = program != nullptr ? program->process() : nullptr;
    if (live != nullptr && moment.pid != parent.moment.pid) {
        uint32_t tid = parent.moment.tid;
        tracker_.fork(moment, parent.moment.pid,
                      live->threads.contains(tid) ? tid : parent.moment.pid);
    } else {
        tracker_.exec(moment, parent.name);
        if (parent.handed_over_at < moment.time)
            tracker_.find(moment.pid)->handed_over_at = moment.time - 1;
    }
    tracker_.find(moment.pid)->space = parent.space;
}

void StubEngine::on_start(Segment& segment, const RecordHeader& header, const StartRecord& start) {
    if (programs_.contains(header.program) || start.pid == 0 || start.pid >= Shared::kMaxPid)
        return;
    has_seen_any_ = true;
    auto pid = (start.flags & StartRecord::kNested) != 0 ? find_nested(start.pid) : start.pid;
    Program::Origin origin{pid ? *pid : made_up_pid_++, pid.has_value(), start, header.time};
    tracking::Moment moment{origin.pid, origin.pid, header.time};
    Program* earlier = find_by_pid(origin.pid);
    if (start.fork == 0 && earlier != nullptr &&
        earlier->is_leaving_by(LeaveRecord::kExecWithStub)) {
        origin.carried_cpu = earlier->accounted_cpu();
    } else if (start.fork == 0 && !spawns_.empty()) {
        spawns_.pop_front();
    }
    if (earlier != nullptr) end(ids_.at(origin.pid), header.time);
    if (auto parent = parents_.extract(start.fork)) {
        begin_forked(moment, parent.mapped());
        origin.code = std::move(parent.mapped().code);
    } else {
        tracker_.exec(moment, start.fork == 0 ? std::string(text_of(start.name))
                                              : tracking::thread_name(origin.pid, origin.pid));
    }
    tracking::Tracker::Process& process = *tracker_.find(origin.pid);
    process.started = true;
    // The stub's own setting can be out of date: the recorder may have enabled parking for this
    // pid's previous program after that had ended, or for the parent in the middle of the fork.
    if (pid == start.pid)
        segment.shared().set_parking(start.pid,
                                     process.handed_over_at != tracking::Tracker::kNever);
    ids_[origin.pid] = header.program;
    programs_[header.program] =
        std::make_unique<Program>(context_, segment.shared(), std::move(origin));
}

void StubEngine::end(uint64_t id, Nanoseconds time) {
    Program& program = *programs_.at(id);
    program.end(time);
    ended_cpu_time_ += program.cpu_time();
    ids_.erase(program.pid());
    programs_.erase(id);
}

bool StubEngine::targets_gone() {
    if (monotonic_now() >= next_watch_ || programs_.size() <= 1) drain(true, false);
    // A failed fork is not reported, so an announced child is awaited only this long.
    constexpr Nanoseconds kTimeToStart = kSecond;
    auto is_due = [&](Nanoseconds time) { return now_ < time + kTimeToStart; };
    return programs_.empty() && std::ranges::none_of(spawns_, is_due) &&
           std::ranges::none_of(parents_, is_due,
                                [](const auto& entry) { return entry.second.moment.time; });
}

Nanoseconds StubEngine::measure_cpu_time() const {
    Nanoseconds total = ended_cpu_time_;
    for (const auto& [id, program] : programs_) total += program->cpu_time();
    return total;
}

void StubEngine::settle() {
    drain();
    for (auto& [id, program] : programs_) program->settle_heap();
}

void StubEngine::begin_period(Nanoseconds start) {
    for (auto& [id, program] : programs_) program->begin_period(start);
}

void StubEngine::stop() {
    drain();
    drain(true, true);
    for (const auto& segment : segments_.all()) segment->shared().is_over = 1;
    while (auto parked = next_parked()) release(*parked);
    for (auto& [id, program] : programs_) program->end(now_);
}

std::vector<uint32_t> StubEngine::live_pids() const {
    std::vector<uint32_t> pids;
    for (const auto& [id, program] : programs_) {
        if (program->is_known_alive()) pids.push_back(program->pid());
    }
    return pids;
}

bool StubEngine::has_stub(uint32_t pid) const {
    const Program* program = find_by_pid(pid);
    return program != nullptr && !program->left_at();
}

bool StubEngine::awaits_stub(uint32_t pid) const {
    const Program* program = find_by_pid(pid);
    return program != nullptr && program->is_leaving_by(LeaveRecord::kExecWithStub);
}

std::optional<Parked> StubEngine::next_parked() {
    for (size_t i = 0; i < segments_.all().size(); i++) {
        Segment& segment = *segments_.all()[i];
        while (auto parked = segment.next_parked()) {
            if (segment.has_records()) drain(false, false);
            // The slot's pid is trusted only if that process reports to this segment.
            const Program* program = find_by_pid(parked->pid);
            if (program != nullptr && program->reports_to(segment.shared())) return parked;
            parked->release();
        }
    }
    return std::nullopt;
}

bool StubEngine::release(const Parked& parked) {
    if (!parked.release()) return false;
    // A thread that has given up waiting reports its time itself.
    if (Program* program = find_by_pid(parked.pid))
        program->count_parked(parked.tid, parked.weight);
    return true;
}

}  // namespace sonde::engines::stub
