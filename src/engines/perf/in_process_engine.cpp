#include "engines/perf/in_process_engine.hpp"

#include <sys/syscall.h>

#include <cerrno>

#include "engines/perf/events.hpp"
#include "in_process/signals/cpu_timer.hpp"
#include "in_process/signals/seccomp.hpp"
#include "in_process/signals/system_call.hpp"
#include "in_process/state/threads.hpp"
#include "in_process/walking/code_map.hpp"
#include "in_process/walking/held_reader.hpp"
#include "tracking/system.hpp"

namespace sonde::engines {
namespace {

/// A new thread runs a whole period before its first sample, so each exit hides about one sample.
/// Threads count as too short after kFewestExits exits, if there is at least one exit per
/// kSamplesPerExit samples.
constexpr size_t kFewestExits = 3;
constexpr size_t kSamplesPerExit = 10;
constexpr Nanoseconds kHalfLife = 10 * kSecond;
constexpr Nanoseconds kPeriodForShortThreads = kMillisecond / 2;

}  // namespace

Opened InProcessPerfEngine::open(const Request& request, Feedback& /*feedback*/) {
    bool has_fallback = request.is_automatic();
    if (has_fallback && in_process::has_filter())
        return Refusal(Obstacle::kSeccomp, fail("a seccomp filter may forbid perf_event_open"));
    if (!in_process::may_call(SYS_perf_event_open))
        return Refusal(Obstacle::kSeccomp, fail("a seccomp filter forbids perf_event_open"));
    // A child that serves one request would be gone before perf's first sample.
    if (has_fallback && request.may_be_brief)
        return Refusal(Obstacle::kShortProcess, fail("the process may exit before a sample"));
    if (!in_process::can_list_threads())
        return Refusal(Obstacle::kHiddenThreads, fail("/proc belongs to another pid namespace"));
    perf::Kernel& kernel = perf::Kernel::system();
    Result<bool> samples_kernel = probe_in_process_perf(kernel);
    if (!samples_kernel) return Refusal(Obstacle::kDenied, samples_kernel.error());
    // Up to the tick rate, a CPU timer takes as many samples, and shows who called the kernel.
    if (has_fallback && !*samples_kernel && interval_of(request.rate) >= in_process::tick())
        return Refusal(Obstacle::kKernelExcluded, fail("this user may not sample the kernel"));
    InProcessPerfOptions options{interval_of(request.rate), *samples_kernel, has_fallback};
    if (Result<> fits = check_in_process_budget(options, kernel); !fits)
        return Refusal(Obstacle::kOverBudget, fits.error());
    return std::make_unique<InProcessPerfEngine>(request.pids.front(), options, kernel);
}

InProcessPerfEngine::InProcessPerfEngine(uint32_t pid, InProcessPerfOptions options,
                                         perf::Kernel& kernel)
    : pid_(pid), options_(options), kernel_(kernel) {
    set_interval(options.period);
}

InProcessPerfEngine::~InProcessPerfEngine() { in_process::keep_slots_since(in_process::kForever); }

void InProcessPerfEngine::describe(journal::RecordingEvent& recording) const {
    recording.interval = interval_;
    recording.engine = format("perf, CPU clock at {:.5g} Hz", rate_of(interval_));
    recording.method.engine = journal::EngineId::kPerf;
    recording.samples_kernel = options_.samples_kernel;
    recording.cause_of_rest = journal::WalkEnd::kUnseen;
}

void InProcessPerfEngine::set_interval(Nanoseconds wanted) {
    Feedback silent;
    interval_ = choose_interval(rate_of(wanted), kernel_, silent);
}

Result<> InProcessPerfEngine::start(tracking::Tracker& tracker) {
    if (tracker_ == nullptr) {
        tracker_ = &tracker;
        process_ = tracker.find(pid_);
        clock_offset_ = clock_offset(kernel_);
        label_clock_.emplace();
        next_halving_ = monotonic_now() + kHalfLife;
    }
    thinning_ = Thinning(has_short_threads_ ? static_cast<uint64_t>(std::max<Nanoseconds>(
                                                  interval_ / kPeriodForShortThreads, 1))
                                            : 1);
    options_.period = interval_ / static_cast<Nanoseconds>(thinning_.run());
    // The events are not open yet, so the mappings are scanned again below.
    tracker_->rescan(*process_, tracking::scan_mappings(process_->event.pid));
    if (options_.has_fallback && in_process::make_held_reader != nullptr &&
        in_process::make_held_reader(tracker, pid_)->has_runtime(process_->space)) {
        shortcoming_ = Obstacle::kInterpreter;
        return fail("the process has an interpreter");
    }
    options_.follows_frame_pointers = process_->space.has_go_code();
    Nanoseconds began = monotonic_now();
    auto opened = open_in_process_events(options_, kernel_);
    if (!opened && options_.has_fallback)
        shortcoming_ = opened.error().code == EACCES ? Obstacle::kDenied : Obstacle::kOverBudget;
    SONDE_ASSIGN(events_, std::move(opened));
    in_process::keep_slots_since(began);
    merger_ = {};
    for (perf::Event& ring : events_->rings)
        merger_.add(ring, kRecordOverhead + events_->stack_copy, true);
    using decoders::PerfDecoder;
    decoder_.emplace(tracker, static_cast<PerfDecoder::Source&>(*this),
                     PerfDecoder::Options{.only_pid = process_->event.pid,
                                          .duplicates = PerfDecoder::Duplicates::kSamples});
    // Later mappings arrive as mmap records, which are applied on top of this scan.
    tracker_->end_lost_mappings(0);
    tracker_->rescan(*process_, tracking::scan_mappings(process_->event.pid));
    process_->trusted_from = 0;
    for (const tracking::Mapping& mapping : process_->space.mappings()) {
        if (in_process::is_never_unloaded(mapping)) process_->lasting.map(mapping);
    }
    std::vector<uint32_t> threads = in_process::host_threads();
    tracker_->keep_threads(*process_, threads, began);
    if (!options_.samples_kernel) balances_.begin(in_process::cpu_times_of(threads));
    next_read_ = monotonic_now() + events_->read_every;
    return {};
}

void InProcessPerfEngine::stop() {
    if (!events_) return;
    events_->sources.clear();
    drain_and_settle();
    events_.reset();
    in_process::keep_slots_since(in_process::kForever);
}

Nanoseconds InProcessPerfEngine::poll(int /*wake*/, Nanoseconds /*timeout*/) {
    if (!events_) return in_process::kForever;
    Nanoseconds now = monotonic_now();
    if (now < next_read_) return next_read_;
    drain();
    detect_short_threads(now);
    if (has_short_threads_ && !options_.has_fallback && thinning_.run() == 1 &&
        interval_ >= 2 * kPeriodForShortThreads) {
        stop();
        if (Result<> faster = start(*tracker_); !faster) {
            tracker_->sink().write(
                journal::NoteEvent{"sampling stopped: " + faster.error().message});
            return in_process::kForever;
        }
    }
    return next_read_ = (now / events_->read_every + 1) * events_->read_every;
}

std::optional<Nanoseconds> InProcessPerfEngine::flush() {
    drain_and_settle();
    return monotonic_now();
}

void InProcessPerfEngine::drain_and_settle() {
    drain();
    if (!events_ || options_.samples_kernel) return;
    std::vector<uint32_t> threads = in_process::host_threads();
    balances_.settle(*tracker_, {pid_, 0, monotonic_now()}, in_process::cpu_times_of(threads),
                     journal::WalkEnd::kInKernel);
    balances_.keep(threads);
}

void InProcessPerfEngine::drain() {
    if (!events_) return;
    Nanoseconds began = monotonic_now();
    label_clock_->calibrate();
    merger_.drain(*this);
    if (std::exchange(saw_gap_, false)) tracker_->end_lost_mappings(monotonic_now());
    in_process::keep_slots_since(began);
}

void InProcessPerfEngine::on_gap(size_t /*ring*/) {
    saw_gap_ = true;
    tracker_->begin_lost_mappings();
    if (options_.has_fallback && recent_mappings_ > recent_samples_)
        shortcoming_ = Obstacle::kManyMappings;
}

void InProcessPerfEngine::on_record(size_t ring, const perf::Record& record, uint64_t time) {
    recent_mappings_ += record.header.type == PERF_RECORD_MMAP2 ? 1 : 0;
    decoder_->decode(record, {ring, events_->rings[ring].layout()},
                     static_cast<Nanoseconds>(time) + clock_offset_);
}

void InProcessPerfEngine::on_lost(size_t /*ring*/, uint64_t count, uint64_t /*time*/) {
    // The kernel does not say what it has dropped, so that is taken to be like what came through.
    uint64_t mappings = count * recent_mappings_ /
                        std::max<uint64_t>(recent_mappings_ + recent_samples_ * thinning_.run(), 1);
    uint64_t samples = (count - mappings + thinning_.run() - 1) / thinning_.run();
    if (mappings != 0)
        tracker_->sink().write(journal::LossEvent{journal::LossCause::kMappingRecords, mappings});
    if (samples != 0)
        tracker_->sink().write(journal::LossEvent{journal::LossCause::kRingFull, samples});
}

void InProcessPerfEngine::detect_short_threads(Nanoseconds now) {
    if (now >= next_halving_) {
        next_halving_ = now + kHalfLife;
        recent_exits_ -= recent_exits_ / 2;
        recent_samples_ /= 2;
        recent_mappings_ /= 2;
    }
    if (recent_exits_ < kFewestExits || recent_exits_ * kSamplesPerExit < recent_samples_) return;
    has_short_threads_ = true;
    if (options_.has_fallback) shortcoming_ = Obstacle::kShortThreads;
}

void InProcessPerfEngine::on_sample(size_t ring, perf::Sample& sample, tracking::Moment moment) {
    if (!thinning_.keeps_next()) return;
    recent_samples_++;
    std::optional<std::string_view> labels = "";
    if (const in_process::ThreadSlot* slot = in_process::slot_at(moment.tid, moment.time))
        labels = slot->labels.read(label_clock_->stamp_at(moment.time), labels_);
    if (!labels) {
        tracker_->sink().write(journal::LossEvent{journal::LossCause::kLabels, 1});
        if (options_.has_fallback) shortcoming_ = Obstacle::kFastLabels;
    }
    if (!options_.samples_kernel) balances_.count(moment.tid, interval_);
    journal::WalkEnd end = decoder_->add_sample(
        sample, {interval_}, static_cast<uint32_t>(events_->cpus[ring]), labels.value_or(""));
    cut_watch_.add(lacks_memory(end));
    if (options_.has_fallback && cut_watch_.has_seen_enough()) shortcoming_ = Obstacle::kDeepStacks;
}

}  // namespace sonde::engines
