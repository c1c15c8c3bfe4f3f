#include "engines/perf/engine.hpp"

#include <algorithm>

#include "os/clock.hpp"
#include "os/process/tasks.hpp"

namespace sonde::engines {
namespace {

constexpr uint64_t kLongestPath = 4096;
/// The poll interval for waits when the kernel reports stacks and wake-ups, which leaves little to
/// read from outside.
constexpr Nanoseconds kSlowWaitPoll = 10 * kMillisecond;
constexpr Nanoseconds kSettleEvery = 200 * kMillisecond;
constexpr Nanoseconds kFirstSamples = 64 * kMillisecond;

/// The smallest ring holds four times as many records of mappings.
constexpr size_t kLargestBatch = 1000;

int in_milliseconds(Nanoseconds timeout) {
    return static_cast<int>((std::max<Nanoseconds>(timeout, 0) + kMillisecond - 1) / kMillisecond);
}

}  // namespace

PerfEngine::PerfEngine(PerfEvents events, tracking::Tracker& tracker, perf::Kernel& kernel,
                       decoders::WaitSource* wait_source)
    : events_(std::move(events)),
      tracker_(tracker),
      kernel_(kernel),
      decoder_(tracker, *this, decoding(wait_source)),
      cpus_(events_.cpus.size(), {events_.cycle_time, {}}),
      rings_(events_.ring_count()),
      polled_(rings_.size() + 2) {
    for (size_t ring = 0; ring < rings_.size(); ring++) {
        bool holds_changes = events_.kind_of(ring) == RingKind::kChanges;
        merger_.add(owner_of(ring),
                    kRecordOverhead + (holds_changes ? kLongestPath : events_.stack_copy),
                    events_.kind_of(ring) < RingKind::kWaits);
    }
    if (events_.has_wake_ups()) waits_->expect_wake_ups();
    if (events_.options.counts_events())
        counter_ = tracker.add_counter(events_.options.event->name);
    using enum CpuAccounts::Coverage;
    if (events_.options.keeps_accounts)
        accounts_.emplace(tracker, events_.interval,
                          !events_.options.takes_samples ? kEverything
                          : events_.samples_kernel       ? kBothModes
                                                         : kUserMode);
}

decoders::PerfDecoder::Options PerfEngine::decoding(decoders::WaitSource* wait_source) const {
    return {.skips_hidden_tasks = is_cpu_wide(),
            .duplicates = decoders::PerfDecoder::Duplicates::kAll,
            .defers_exits = is_cpu_wide() || !events_.options.takes_samples,
            .samples_unknown_processes = is_cpu_wide(),
            .marks_switches = events_.options.marks_switches,
            .wait_interval = events_.options.records_waits ? events_.interval : 0,
            .wait_source = wait_source};
}

uint32_t PerfEngine::cpu_number(size_t ring) const {
    return static_cast<uint32_t>(events_.cpus[events_.cpu_of(ring)]);
}

void PerfEngine::adopt(uint32_t pid, std::span<const uint32_t> threads, Nanoseconds time) {
    tracker_.adopt(pid, threads, time);
    // Kernel threads mostly wait for work.
    if (!waits_ || tracker_.process_for_sample({pid, pid, time}).space.empty()) return;
    for (uint32_t tid : threads) waits_->add_old({pid, tid, time});
}

bool PerfEngine::is_handed_over(tracking::Moment moment, bool is_in_kernel) {
    const tracking::Tracker::Process* process = tracker_.find(moment.pid);
    return process != nullptr && moment.time >= process->handed_over_at &&
           !(is_in_kernel && process->keeps_kernel_samples);
}

bool PerfEngine::has_exited(const tracking::Tracker::Process& process) {
    return !process.threads.empty() && std::ranges::all_of(process.threads, [&](const auto& entry) {
        return has_exited(entry.first);
    });
}

void PerfEngine::hand_over(const tracking::Tracker::Process& process, Nanoseconds time) {
    if (accounts_) accounts_->settle_process(process.event.pid, time, 0);
    std::vector<uint32_t> exited;
    for (const auto& [tid, thread] : process.threads) {
        if (has_exited(tid)) exited.push_back(tid);
    }
    // The other engine is to get only live threads.
    decoder_.late_exits().end(exited);
    if (!waits_) return;
    for (const auto& [tid, thread] : process.threads)
        waits_->on_exit({process.event.pid, tid, time});
}

// A thread that is being created can inherit events that are still disabled, miss the enabling, and
// pass disabled events on to its own children. So after attaching, the events are enabled again at
// growing intervals.
void PerfEngine::enable() {
    for (size_t target = 0; target < events_.targets.size(); target++) {
        for (RingKind kind : {RingKind::kWakeUps, RingKind::kWaits, RingKind::kSamples})
            events_.enable(target, kind);
    }
    enable_delay_ *= 10;
    bool repeats = events_.options.scope == PerfScope::kProcesses && enable_delay_ <= kSecond;
    next_enabling_ = repeats ? std::optional(monotonic_now() + enable_delay_) : std::nullopt;
}

void PerfEngine::start() {
    enable();
    last_start_ = monotonic_now();
    cpu_time_at_start_ = measure_cpu_time();
    settle();
    if (waits_) waits_->on_start(monotonic_now());
}

Result<> PerfEngine::add_command(uint32_t pid) {
    wait_for_records(-1, -1, 0);
    // Close the events of targets that have exited, except the first target's, which own the rings.
    for (; watched_ > 1; watched_--) {
        for (size_t ring = 0; ring < rings_.size(); ring++) {
            if (auto reading = events_.targets[1][ring].read()) rings_[ring].closed += *reading;
        }
        events_.targets.erase(events_.targets.begin() + 1);
    }
    return events_.add_target(static_cast<int>(pid), kernel_);
}

void PerfEngine::wait_for_records(int wake, int assistant, Nanoseconds timeout) {
    int milliseconds = in_milliseconds(timeout);
    // A ring wakes all events that write to it, so polling any one target's events is enough.
    for (;; milliseconds = 0, watched_++) {
        for (size_t ring = 0; ring < rings_.size(); ring++)
            polled_[ring] = {targets_gone() ? -1 : events_.targets[watched_][ring].descriptor(),
                             POLLIN, 0};
        polled_[rings_.size()] = {wake, POLLIN, 0};
        polled_.back() = {assistant, POLLIN, 0};
        kernel_.poll(polled_, milliseconds);
        auto has_hung_up = [](const pollfd& entry) { return (entry.revents & POLLHUP) != 0; };
        if (!std::all_of(polled_.begin(), polled_.end() - 2, has_hung_up)) return;
    }
}

void PerfEngine::wait_for_work(int wake, Nanoseconds timeout) {
    int assistant = assistant_ != nullptr ? assistant_->before_wait() : -1;
    if (records_left_) timeout = 0;
    if (next_enabling_) timeout = std::min(timeout, *next_enabling_ - monotonic_now());
    if (reads_in_batches_ && !was_flooded_) {
        std::array<pollfd, 2> others{{{wake, POLLIN, 0}, {assistant, POLLIN, 0}}};
        kernel_.poll(others, in_milliseconds(timeout));
        timeout = 0;
    }
    if (waits_) timeout = std::min(timeout, next_wait_poll_ - monotonic_now());
    if (accounts_) timeout = std::min(timeout, accounts_->exits().due() - monotonic_now());
    // A new program's first samples are read early, to learn soon whether its stacks are too deep.
    if (accounts_ && monotonic_now() < last_start_ + kFirstSamples)
        timeout = std::min(timeout, kFirstSamples / 8);
    wait_for_records(wake, assistant, timeout);
}

void PerfEngine::poll(int wake, Nanoseconds timeout) {
    if (next_enabling_ && monotonic_now() >= *next_enabling_) enable();
    wait_for_work(wake, timeout);
    Nanoseconds now = monotonic_now();
    now >= next_settling_ ? settle() : drain();
    if (accounts_) accounts_->exits().poll(false);
    decoder_.advance(now);
    if (!waits_ || now < next_wait_poll_) return;
    waits_->poll(now);
    next_wait_poll_ = now + std::max(events_.interval, waits_->has_wake_ups() ? kSlowWaitPoll : 0);
}

void PerfEngine::flush() {
    Nanoseconds now = monotonic_now();
    settle();
    if (waits_) waits_->finish(now);
    // The next period must not list the threads that are gone, once their last samples are in.
    std::vector<uint32_t> gone = decoder_.late_exits().threads();
    std::erase_if(gone, [](uint32_t tid) {
        auto status = os::process_status(tid);
        return status && status->state != os::TaskStatus::State::kDead;
    });
    if (gone.empty()) return;
    std::ranges::sort(gone);
    drain();
    decoder_.late_exits().end(gone);
}

void PerfEngine::settle() {
    if (accounts_) accounts_->read_clocks();
    Nanoseconds now = monotonic_now();
    next_settling_ = now + kSettleEvery;
    drain();
    was_flooded_ = std::exchange(record_count_, 0) > kLargestBatch * cpus_.size();
    if (accounts_) accounts_->settle(now);
}

// The assistant's samples must come between perf's records in time order. It collects them after
// the rings have been polled, so none that precedes a record is missed. One that is later than the
// start of the round waits, since a record that precedes it may not have been seen.
void PerfEngine::drain() {
    drained_at_ = monotonic_now();
    has_collected_ = false;
    records_left_ = merger_.drain(*this);
    if (assistant_ != nullptr) {
        if (!has_collected_) assistant_->collect();
        assistant_->advance(drained_at_);
    }
    if (std::exchange(saw_gap_, false)) tracker_.end_lost_mappings(monotonic_now());
}

bool PerfEngine::has_gap(uint32_t cpu, Nanoseconds time) const {
    auto found = std::ranges::lower_bound(events_.cpus, static_cast<int>(cpu));
    if (found == events_.cpus.end() || *found != static_cast<int>(cpu)) return false;
    auto first_ring = static_cast<size_t>(found - events_.cpus.begin()) * events_.attributes.size();
    return time < rings_[first_ring + raw(RingKind::kSamples)].gap_until;
}

void PerfEngine::on_gap(size_t ring) {
    if (events_.kind_of(ring) == RingKind::kSamples) {
        rings_[ring].gap_until = INT64_MAX;
        return;
    }
    saw_gap_ = true;
    tracker_.begin_lost_mappings();
}

void PerfEngine::on_record(size_t ring, const perf::Record& record, uint64_t time) {
    record_count_++;
    if (assistant_ != nullptr) {
        if (!std::exchange(has_collected_, true)) assistant_->collect();
        assistant_->advance(static_cast<Nanoseconds>(time) + events_.clock_offset);
    }
    // A record of a loss says when its gap ended. Any other shows that nothing was lost after all.
    if (rings_[ring].gap_until == INT64_MAX)
        rings_[ring].gap_until =
            static_cast<Nanoseconds>(perf::time_of(record, owner_of(ring).layout())) +
            events_.clock_offset;
    decoder_.decode(record,
                    {ring, owner_of(ring).layout(), cpu_number(ring),
                     events_.kind_of(ring) == RingKind::kChanges},
                    static_cast<Nanoseconds>(time) + events_.clock_offset);
}

void PerfEngine::on_lost(size_t ring, uint64_t count, uint64_t time) {
    if (waits_ != nullptr && events_.kind_of(ring) == RingKind::kSamples)
        waits_->on_loss(static_cast<Nanoseconds>(time) + events_.clock_offset);
    count_loss(ring, count);
}

void PerfEngine::on_sample(size_t ring, perf::Sample& sample, tracking::Moment moment) {
    if (events_.kind_of(ring) == RingKind::kWakeUps)
        return scheduler_records_.on_wake_up(sample, moment, *waits_);
    if (is_handed_over(moment, sample.in_kernel && events_.samples_kernel)) return;
    decoders::Waits* waits = sample.user_registers.abi != PERF_SAMPLE_REGS_ABI_NONE
                                 ? decoder_.waits_of(moment)
                                 : nullptr;
    if (events_.kind_of(ring) == RingKind::kWaits) {
        if (waits != nullptr)
            waits->on_stack(moment,
                            decoder_.unwinder().unwind(sample, tracker_.process_for_sample(moment)),
                            scheduler_records_.on_switch(sample));
        return;
    }
    if (!thinning_.keeps_next()) return;
    tracking::Weight weight = weigh(ring, sample);
    tracking::RawStack stack = decoder_.unwind(sample, moment);
    if (assistant_ != nullptr && assistant_->replaces(moment, weight.cpu, sample.in_kernel, stack))
        return;
    if (!sample.in_kernel && accounts_) watch_cuts(moment.pid, stack.end);
    if (accounts_) accounts_->count(moment, weight.cpu);
    add_sample(moment, stack, weight, cpu_number(ring));
}

void PerfEngine::add_sample(tracking::Moment moment, const tracking::RawStack& stack,
                            tracking::Weight weight, uint32_t cpu) {
    if (decoders::Waits* waits = decoder_.waits_of(moment); waits != nullptr && !stack.user.empty())
        weight.waited = waits->take_delay(moment);
    tracker_.sample(tracker_.process_for_sample(moment), moment, stack, weight, cpu);
}

bool PerfEngine::wants_sample(tracking::Moment moment, bool is_exiting) {
    if (is_handed_over(moment, false)) return false;
    if (is_cpu_wide()) return true;
    const tracking::Tracker::Process* process = tracker_.find(moment.pid);
    return process != nullptr && process->threads.contains(moment.tid) &&
           (is_exiting || !has_exited(moment.tid));
}

void PerfEngine::add_switch(perf::Switch change, tracking::Moment moment, uint32_t cpu) {
    const tracking::Tracker::Process* process = tracker_.find(moment.pid);
    if (process != nullptr && process->threads.contains(moment.tid) && !has_exited(moment.tid))
        decoder_.on_switch(change, moment, cpu);
}

void PerfEngine::on_lost_switches(Nanoseconds until) {
    waits_->on_loss(until);
    if (accounts_) accounts_->on_loss(journal::WalkEnd::kShortBursts);
}

void PerfEngine::watch_cuts(uint32_t pid, journal::WalkEnd end) {
    if (!lacks_memory(end) && !cut_watches_.contains(pid)) return;
    CutWatch& watch = cut_watches_[pid];
    watch.add(lacks_memory(end));
    if (watch.has_seen_enough()) deep_processes_.push_back(pid);
    if (watch.has_seen_enough() || watch.is_clear()) cut_watches_.erase(pid);
}

void PerfEngine::on_switch(tracking::Moment moment, bool out) {
    if (accounts_) accounts_->on_switch(moment, out);
}

void PerfEngine::on_fork(tracking::Moment child, uint32_t parent_tid) {
    if (accounts_) accounts_->on_fork(child);
    if (!is_cpu_wide() && events_.options.takes_samples) parent_guard_.on_fork(parent_tid);
}

void PerfEngine::on_exec(tracking::Moment moment) {
    last_start_ = moment.time;
    if (accounts_) accounts_->on_exec(moment);
    if (assistant_ != nullptr) assistant_->forget(moment, true);
    cut_watches_.erase(moment.pid);
    std::erase(deep_processes_, moment.pid);
}

void PerfEngine::on_exit(tracking::Moment moment) {
    if (accounts_) accounts_->on_exit(moment);
    if (assistant_ != nullptr) assistant_->forget(moment, false);
    parent_guard_.on_exit(moment.tid);
    scheduler_records_.forget(moment.tid);
    cut_watches_.erase(moment.tid);
}

void PerfEngine::on_throttle(size_t /*ring*/, const perf::Throttle& /*throttle*/,
                             tracking::Moment /*moment*/) {
    if (accounts_) accounts_->on_loss(journal::WalkEnd::kThrottled);
}

void PerfEngine::stop() {
    next_enabling_.reset();
    Nanoseconds now = monotonic_now();
    for (std::vector<perf::Event>& target : events_.targets) {
        // Disabling can fail only for an event that has stopped already.
        for (perf::Event& event : target) std::ignore = event.disable();
    }
    if (accounts_) accounts_->read_clocks();
    drain();
    if (counter_ != 0) compare_with_count();
    // A loss at the very end has no later record to announce it.
    for (size_t ring = 0; ring < rings_.size(); ring++) {
        uint64_t lost = read_ring(ring).lost;
        uint64_t announced = rings_[ring].announced_losses;
        if (lost <= announced) continue;
        if (merger_.was_ever_full(ring)) {
            count_loss(ring, lost - announced);
        } else {
            // Some kernels also count the periods that a late timer missed as lost samples.
            tracker_.sink().write(
                journal::LossEvent{journal::LossCause::kSkipped, lost - announced});
        }
    }
    drained_at_ = now;
    if (accounts_) accounts_->settle(now);
    if (accounts_) accounts_->exits().poll(true);
    decoder_.finish(now);
}

}  // namespace sonde::engines
