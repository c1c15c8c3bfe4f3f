#include <algorithm>

#include "decoders/etl/images.hpp"
#include "decoders/etl/replay.hpp"
#include "tracking/switch_markers.hpp"

namespace sonde::etl {
namespace {

using journal::WalkEnd;
using Subject = Log::Change::Subject;
using Step = Log::Change::Step;

constexpr uint32_t kIdleProcess = 0;
constexpr uint32_t kSystemProcess = 4;

/// A log identifies its binaries itself.
struct NoFiles final : tracking::Archive {
    std::optional<object::Elf> find(const tracking::MappedFile& /*file*/,
                                    const std::string& /*path*/) override {
        return std::nullopt;
    }
};

/// Goes through a log in time order. Threads and processes are sampled a little after their ends
/// are logged, so an end takes effect only when the id comes back.
class Replay {
public:
    Replay(const Log& log, Images& images, const Options& options, journal::EventSink& sink)
        : log_(log), images_(images), options_(options), tracker_(sink, describe(), no_files_) {}

    void run() {
        auto change = log_.changes.begin();
        auto marker = log_.markers.begin();
        auto method = log_.methods.begin();
        auto catch_up = [&](Nanoseconds time) {
            for (;; ++change) {
                bool is_due = change != log_.changes.end() && change->time <= time;
                Nanoseconds until = is_due ? change->time - 1 : time;
                for (; marker != log_.markers.end() && marker->time <= until; ++marker)
                    mark(*marker);
                for (; method != log_.methods.end() && method->time <= until; ++method)
                    add_code(*method);
                if (!is_due) return;
                apply(*change);
            }
        };
        for (const Log::Hit& hit : log_.hits) {
            catch_up(hit.time);
            hit.is_switch ? on_switch(hit) : on_sample(hit);
        }
        catch_up(INT64_MAX);
        while (!threads_.empty()) end_thread(threads_.begin()->first);
        for (auto [pid, time] : process_ends_) tracker_.end_process(pid, time);
        if (options_.live == nullptr) add_lost_samples();
        journal::EventSink& sink = tracker_.sink();
        sink.write(journal::LossEvent{journal::LossCause::kTraceEvents, log_.lost_events});
        for (const std::string& warning : log_.warnings) sink.write(journal::NoteEvent{warning});
        if (options_.marks_switches && std::ranges::none_of(log_.hits, &Log::Hit::is_switch))
            sink.write(journal::NoteEvent{"the log has no context switches to mark"});
        sink.write(journal::EndEvent{log_.end});
    }

private:
    struct Thread {
        uint32_t pid = 0;
        /// 0 unless it has ended, or is off the CPU.
        Nanoseconds end = 0;
        Nanoseconds off_since = 0;
        bool was_preempted = false;
        /// Whether `off_since` comes from a context switch.
        bool has_switched = false;
        /// Time spent ready to run that no sample stands for yet.
        Nanoseconds delay = 0;
        /// By name, the events that have started something.
        std::map<Index, std::vector<Log::Marker>> started;
    };

    Nanoseconds interval_at(Nanoseconds time) const {
        auto later = log_.intervals.upper_bound(time);
        if (later != log_.intervals.begin()) --later;
        return later != log_.intervals.end() ? later->second : kMillisecond;
    }

    /// Nothing says whose they were.
    void add_lost_samples() {
        constexpr double kMostTime = 1e18;
        double time = std::min(
            log_.lost_samples * static_cast<double>(tracker_.recording().interval), kMostTime);
        if (time < 1) return;
        tracking::Moment nobody{UINT32_MAX, UINT32_MAX, log_.end};
        tracker_.begin_process(nobody.pid, log_.start, "[unknown]");
        tracker_.begin_thread({nobody.pid, nobody.tid, log_.start}, "");
        tracker_.add_unsampled(nobody, static_cast<Nanoseconds>(time), WalkEnd::kNoSpace);
    }

    journal::RecordingEvent describe() const {
        if (options_.live != nullptr) return options_.live->recording;
        Nanoseconds interval =
            interval_at(log_.hits.empty() ? 0 : log_.hits[log_.hits.size() / 2].time);
        return {.start = log_.start,
                .wall_start = log_.wall_start,
                .interval = interval,
                .engine = format("ETW at {:.5g} Hz, {}", rate_of(interval), log_.system),
                .samples_kernel = true,
                .has_waits = std::ranges::any_of(log_.hits, &Log::Hit::is_switch),
                .views = options_.views | raw(journal::View::kSampledOnly),
                .method = {journal::EngineId::kEtw}};
    }

    tracking::Tracker::Process& process_at(uint32_t pid, Nanoseconds time) {
        tracking::Tracker::Process* process = tracker_.find(pid);
        return process != nullptr
                   ? *process
                   : tracker_.begin_process(pid, time, pid == kIdleProcess ? "Idle" : "");
    }

    /// `pid` serves if the log has not told of the thread.
    Thread& thread_at(uint32_t tid, uint32_t pid, Nanoseconds time) {
        auto [entry, is_new] = threads_.try_emplace(tid, Thread{tid == 0 ? kIdleProcess : pid});
        if (is_new) process_at(entry->second.pid, time);
        return entry->second;
    }

    void end_thread(uint32_t tid) {
        auto node = threads_.extract(tid);
        if (!node) return;
        Thread& thread = node.mapped();
        tracking::Moment moment{thread.pid, tid, thread.end != 0 ? thread.end : log_.end};
        if (thread.has_switched) write_wait(thread, moment, {.end = WalkEnd::kWaitUnseen}, 0);
        for (const auto& [name, markers] : thread.started) {
            for (const Log::Marker& marker : markers) write_marker(marker, moment, 0);
        }
        markers_.on_exit(tid);
        if (thread.end != 0) tracker_.exit(moment);
    }

    void apply(const Log::Change& change) {
        Nanoseconds time = std::max(change.time, log_.start);
        if (change.subject == Subject::kImage) {
            tracking::AddressSpace& space =
                log_.is_kernel(change.key) ? drivers_ : process_at(change.pid, time).space;
            if (change.step == Step::kEnds)
                return space.unmap(change.key, change.key + change.size);
            return space.map(images_.mapping_for(change, tracker_.modules()));
        }
        if (change.subject == Subject::kProcess) return apply_to_process(change, time);
        tracking::Moment moment{change.pid, static_cast<uint32_t>(change.key), time};
        if (change.step == Step::kBegins) {
            end_thread(moment.tid);
            thread_at(moment.tid, moment.pid, time).off_since = time;
            tracker_.begin_thread(moment, log_.texts[change.name]);
            return;
        }
        auto thread = threads_.find(moment.tid);
        if (thread == threads_.end() || thread->second.pid != moment.pid) return;
        if (change.step == Step::kEnds) thread->second.end = time;
        if (change.name != 0) tracker_.rename(moment, log_.texts[change.name]);
    }

    void apply_to_process(const Log::Change& change, Nanoseconds time) {
        if (change.step == Step::kEnds) {
            process_ends_[change.pid] = time;
            return;
        }
        if (const tracking::Tracker::Process* old = tracker_.find(change.pid)) {
            for (const auto& [tid, event] : std::map(old->threads)) {
                if (auto thread = threads_.find(tid);
                    thread != threads_.end() && thread->second.pid == change.pid)
                    end_thread(tid);
            }
            auto ended = process_ends_.extract(change.pid);
            tracker_.end_process(change.pid, ended ? ended.mapped() : time);
        }
        tracker_.begin_process(change.pid, time, log_.texts[change.name]);
    }

    /// Valid until the next call.
    tracking::RawStack stack_of(const Log::Hit& hit, const tracking::Tracker::Process& process) {
        constexpr size_t kDeepest = 192;
        frames_.clear();
        for (Index part : {hit.kernel_stack, hit.user_stack}) {
            for (ByteReader reader(as_bytes(log_.stacks[part])); !reader.done();)
                frames_.push_back(reader.read<Address>());
        }
        // The kernel's part can be lost alone.
        if (!hit.is_switch &&
            (frames_.empty() || (hit.kernel_stack == 0 && log_.is_kernel(hit.ip))))
            frames_.insert(frames_.begin(), hit.ip);
        auto user = std::ranges::find_if_not(
            frames_, [&](Address address) { return log_.is_kernel(address); });
        for (auto frame = frames_.begin(); frame != frames_.end(); ++frame)
            *frame -= frame != frames_.begin() && frame != user ? 1 : 0;
        tracking::RawStack stack{
            {frames_.begin(), user}, {user, frames_.end()}, WalkEnd::kNoCallGraph};
        stack.kernel_space = &drivers_;
        if (hit.kernel_stack == 0 && hit.user_stack == 0) return stack;
        // Every thread of a program starts in ntdll.dll.
        const tracking::Mapping* root =
            stack.user.empty() ? nullptr : process.space.mapping_at(stack.user.back());
        uint32_t pid = process.event.pid;
        if (frames_.size() >= kDeepest && (stack.user.size() >= kDeepest || hit.user_stack == 0)) {
            stack.end = WalkEnd::kTooManyFrames;
        } else if (!stack.user.empty()) {
            stack.end = root != nullptr && object::is_ntdll(root->module->description.path)
                            ? WalkEnd::kRoot
                            : WalkEnd::kNoUnwindInfo;
        } else if (pid == kIdleProcess || pid == kSystemProcess) {
            stack.end = WalkEnd::kRoot;
        }
        return stack;
    }

    void on_sample(const Log::Hit& hit) {
        Thread& thread = thread_at(hit.tid, hit.pid, hit.time);
        thread.off_since = 0;
        tracking::Tracker::Process& process = process_at(thread.pid, hit.time);
        tracker_.sample(process, {thread.pid, hit.tid, hit.time}, stack_of(hit, process),
                        {interval_at(hit.time), std::exchange(thread.delay, 0)}, hit.cpu);
    }

    /// The stack that comes with a switch is that of the thread that wakes, and so where it waited.
    void on_switch(const Log::Hit& hit) {
        if (auto old = threads_.find(hit.old_tid); old != threads_.end() && hit.old_tid != 0) {
            Thread& thread = old->second;
            thread.off_since = thread.end == 0 ? hit.time : 0;
            thread.was_preempted = hit.is_preemption;
            thread.has_switched = true;
            if (options_.marks_switches)
                markers_.on_switch({thread.pid, hit.old_tid, hit.time}, true, hit.is_preemption,
                                   hit.cpu);
        }
        auto woken = threads_.find(hit.tid);
        if (woken == threads_.end() || hit.tid == 0) return;
        Thread& thread = woken->second;
        tracking::Moment moment{thread.pid, hit.tid, hit.time};
        if (options_.marks_switches) markers_.on_switch(moment, false, false, hit.cpu);
        bool has_stack = hit.kernel_stack != 0 || hit.user_stack != 0;
        if (!has_stack && thread.was_preempted && thread.off_since != 0) {
            thread.delay += hit.time - std::exchange(thread.off_since, 0);
            return;
        }
        write_wait(thread, moment,
                   has_stack ? stack_of(hit, process_at(thread.pid, hit.time))
                             : tracking::RawStack{.end = WalkEnd::kWaitUnseen},
                   hit.cpu);
    }

    void write_wait(Thread& thread, tracking::Moment moment, const tracking::RawStack& stack,
                    uint32_t cpu) {
        Nanoseconds since = std::exchange(thread.off_since, 0);
        Nanoseconds waited = std::exchange(thread.delay, 0) +
                             (since != 0 ? std::max<Nanoseconds>(moment.time - since, 0) : 0);
        // The kernel's own threads mostly wait for work.
        if (waited > 0 && thread.pid != kSystemProcess && tracker_.recording().has_waits)
            tracker_.sample(process_at(thread.pid, moment.time), moment, stack, {.waited = waited},
                            cpu);
    }

    void add_code(const Log::Method& method) {
        const journal::ProcessEvent& process = process_at(method.pid, method.time).event;
        if (!compiled_.insert({process.id, method.start}).second && method.is_listed) return;
        tracker_.sink().write(
            journal::CodeEvent{process.id, method.is_listed ? process.start : method.time,
                               method.time, method.start, method.size, log_.texts[method.name]});
    }

    void mark(const Log::Marker& marker) {
        constexpr uint8_t kStarts = 1;
        constexpr uint8_t kStops = 2;
        if (marker.tid == UINT32_MAX) return;
        Thread& thread = thread_at(marker.tid, marker.pid, marker.time);
        tracking::Moment moment{thread.pid, marker.tid, marker.time};
        if (marker.opcode == kStarts) return thread.started[marker.name].push_back(marker);
        auto open =
            marker.opcode == kStops ? thread.started.find(marker.name) : thread.started.end();
        if (open == thread.started.end() || open->second.empty())
            return write_marker(marker, moment, 0);
        write_marker(open->second.back(), moment, marker.time);
        open->second.pop_back();
    }

    void write_marker(const Log::Marker& marker, tracking::Moment moment, Nanoseconds end) {
        tracker_.mark(moment,
                      {.start = marker.time,
                       .end = end,
                       .name = log_.texts[marker.name],
                       .text = log_.texts[marker.text]},
                      {});
    }

    const Log& log_;
    Images& images_;
    const Options& options_;
    NoFiles no_files_;
    tracking::Tracker tracker_;
    tracking::SwitchMarkers markers_{tracker_};
    tracking::AddressSpace drivers_;
    std::map<uint32_t, Thread> threads_;
    std::map<uint32_t, Nanoseconds> process_ends_;
    /// By a process's id, the addresses of its methods.
    boost::unordered_flat_set<std::pair<uint32_t, Address>> compiled_;
    std::vector<Address> frames_;
};

}  // namespace

Result<> replay(Input& input, const Options& options, journal::EventSink& sink) {
    Log log{.keeps_clock = options.live != nullptr};
    SONDE_TRY(log.read(input, "the log"));
    if (options.user_log != nullptr) SONDE_TRY(log.read(*options.user_log, "the second log"));
    Images images(log, options.cpu);
    join_stacks(log);
    settle_changes(log);
    std::ranges::stable_sort(log.markers, {}, &Log::Marker::time);
    std::ranges::stable_sort(log.methods, {}, &Log::Method::time);
    if (options.live != nullptr) narrow(log, *options.live);
    Replay(log, images, options, sink).run();
    return {};
}

}  // namespace sonde::etl
